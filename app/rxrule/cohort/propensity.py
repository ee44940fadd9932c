"""How patients came to their arms: given or estimated probabilities, and the checks on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr, softmax

from rxrule.cohort.outcome_model import OutcomeModel, fit_outcome_model
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Columns, Trial
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.link import IDENTITY, LOGIT
from rxrule.trial.cells import key, quoted
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec

# Chances are judged against the arm's share of the patients. None counts as less than this much of it, so that no
# patient stands in for more than 50.
LEAST_CHANCE = 0.02
# Arms barely overlap when more than a fifth of the patients had less than a tenth of the usual chance of some arm.
POOR_CHANCE, MOST_WITH_POOR_CHANCE = 0.1, 0.2
# Or more than a twentieth, if next to none of them had that arm, as with a contraindication.
MOST_BARRED = 0.05


def read_propensity(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints) -> Floats | None:
    """Patients by arms, where the spec gives it."""
    given = spec.propensity
    if given is None or given == "estimate":
        return None
    if not isinstance(given, dict):
        if len(arms) > 2:
            message = f"With {len(arms)} arms, give `propensity` as {{arm: number or column}}, or as `estimate`."
            raise InputError(message, field="propensity")
        given = {arms[1]: given}
    index_of = {key(name): index for index, name in enumerate(arms)}
    named = {index_of.get(key(name), -1): source for name, source in given.items()}
    if -1 in named or len(named) < len(arms) - 1:
        message = f"`propensity` must name the arms {quoted(arms)}, or all but one. It names {quoted(given) or 'none'}."
        raise InputError(message, field="propensity")
    propensity = np.zeros((len(arm), len(arms)))
    for index, source in named.items():
        propensity[:, index] = rows.numbers(source, "propensity") if isinstance(source, str) else source
    for index in set(range(len(arms))) - set(named):
        propensity[:, index] = 1 - propensity.sum(axis=1)
    bad = ~((propensity > 0).all(axis=1) & (np.abs(propensity.sum(axis=1) - 1) < 0.021))
    if bad.any():
        row = rows.row_number(bad)
        raise InputError(
            f"`propensity` must be strictly between 0 and 1 and sum to 1 over the arms, but row {row} has "
            f"{', '.join(f'{value:g}' for value in propensity[np.argmax(bad)])} for {quoted(arms)}.",
            field="propensity",
            row=row,
        )
    propensity /= propensity.sum(axis=1, keepdims=True)
    # The rows of a case-control sample, or of clusters of uneven size, need not show the allocation.
    if not spec.weights and not spec.cluster:
        _check_against_arms(propensity, arms, arm)
    return propensity


def _check_against_arms(propensity: Floats, arms: list[str], arm: Ints) -> None:
    """Catch the probability of the wrong arm, or of the arm received: both would silently bias every figure."""
    for index, name in enumerate(arms):
        chance, received = propensity[:, index], arm == index
        for part in (chance > -1, chance > np.median(chance), chance < np.median(chance)):
            size, count, expected = int(part.sum()), int(received[part].sum()), float(chance[part].sum())
            tail = min(bdtr(count, size, expected / size), bdtr(size - count, size, 1 - expected / size)) if size else 1
            if tail < 1e-6 and abs(count - expected) > 0.05 * size:
                raise InputError(
                    f'`propensity` does not fit the data: of {size} patients it expects {expected:.0f} on "{name}", '
                    f"but {count} had it. With two arms it is the probability of the arm that is not the control.",
                    field="propensity",
                )


def fit_propensity(baseline: Floats, arm: Ints, arms: int, sampling: Sampling) -> list[OutcomeModel]:
    """The multinomial logit, as a ridge logistic model for each arm against control. Each predicts log-odds."""
    pairs = (np.flatnonzero((arm == 0) | (arm == other)) for other in range(1, arms))
    return [
        replace(
            fit_chance(baseline[rows], arm[rows] > 0, np.zeros(len(rows), np.int64), sampling.take(rows)), link=IDENTITY
        )
        for rows in pairs
    ]


def fit_chance(baseline: Floats, happened: Bools, group: Ints, sampling: Sampling) -> OutcomeModel:
    """A ridge logistic model of what `happened`, in each `group` apart."""
    none, share = np.empty(0), np.bincount(group) / len(group)
    trial = Trial(
        markers=baseline,
        columns=Columns((), none, none, none > 0),
        arm=group,
        outcome=happened.astype(float),
        link=LOGIT,
        adjustment=np.ones(len(group)),
        share=share,
        cost=np.zeros(len(share)),
        sampling=sampling,
    )
    return fit_outcome_model(trial)


def predict_propensity(log_odds: Sequence[OutcomeModel], baseline: Floats) -> Floats:
    predictors = np.hstack([np.zeros((len(baseline), 1)), *(model.predict(baseline) for model in log_odds)])
    return np.asarray(softmax(predictors, axis=1))


def poor_chance(propensity: Floats, share: Floats) -> Bools:
    """Patients by arms."""
    return np.asarray(propensity < POOR_CHANCE * share)


def refuse_poor_overlap(propensity: Floats, share: Floats, arm: Ints) -> None:
    """Refuse data in which many patients had almost no chance of some arm."""
    poor = poor_chance(propensity, share)
    patients, overall = poor.sum(axis=0), float(poor.any(axis=1).mean())
    received = (poor & (arm[:, None] == np.arange(len(share)))).sum(axis=0)
    barred = (patients > max(MOST_BARRED * len(arm), 1 / LEAST_CHANCE)) & (received < LEAST_CHANCE * share * patients)
    if overall > MOST_WITH_POOR_CHANCE or barred.any():
        raise InputError(
            f"The arms barely overlap: {overall:.0%} of patients had under a tenth of the usual chance of some arm, so "
            "the data cannot say how they would fare on it. Use `where` to keep patients who could have had any arm.",
            field="propensity",
        )
