"""How patients came to their arms: given or estimated probabilities, and the checks on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr, chdtrc, ndtr, softmax

from rxrule.cohort.outcome_model import OutcomeModel, fit_outcome_model
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Columns, Trial
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.glm.regression import principal_axes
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
# A randomised trial beats all of these on either of two statistics at most 2 times in 5,001.
SHUFFLES = 5000
MOST_SHUFFLED_PATIENTS = 20_000


def read_propensity(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints, allocated: Ints) -> Floats | None:
    """Patients by arms, where the spec gives it. `allocated` also has the arms of those with no outcome."""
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
    if any(isinstance(source, str) for source in named.values()):
        _check_against_arms(propensity, arms, arm)
        return propensity
    # An allocation describes all who were randomised. Among those analysed, drop-out has changed it.
    _check_against_arms(np.tile(propensity[0], (len(allocated), 1)), arms, allocated)
    propensity *= np.bincount(arm) / np.bincount(allocated)
    return np.asarray(propensity / propensity.sum(axis=1, keepdims=True))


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


def fit_propensity(baseline: Floats, arm: Ints, arms: int) -> list[OutcomeModel]:
    """The multinomial logit, as a ridge logistic model for each arm against control. Each predicts log-odds."""
    none = np.empty(0)
    columns, models = Columns((), none, none, none > 0), []
    for other in range(1, arms):
        rows = np.flatnonzero((arm == 0) | (arm == other))
        pair = Trial(
            markers=baseline[rows],
            columns=columns,
            arm=np.zeros(len(rows), np.int64),
            outcome=1.0 * (arm[rows] == other),
            link=LOGIT,
            adjustment=np.ones(len(rows)),
            share=np.ones(1),
            cost=np.zeros(1),
            sampling=Sampling.independent(len(rows)),
        )
        models.append(replace(fit_outcome_model(pair), link=IDENTITY))
    return models


def predict_propensity(log_odds: Sequence[OutcomeModel], baseline: Floats) -> Floats:
    predictors = np.hstack([np.zeros((len(baseline), 1)), *(model.predict(baseline) for model in log_odds)])
    return np.asarray(softmax(predictors, axis=1))


def poor_chance(propensity: Floats, share: Floats) -> Bools:
    """Patients by arms."""
    return np.asarray(propensity < POOR_CHANCE * share)


def share_without_overlap(propensity: Floats, share: Floats, arm: Ints) -> float:
    """The share of patients who had almost no chance of some arm; refused where that is large."""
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
    return overall


def column_that_predicts_arm(baseline: Floats, arm: Ints, arms: int) -> int | None:
    """The most unbalanced column, if the columns clearly predict the arm together or singly."""
    # Clipping keeps one wild value from drowning the rest.
    baseline = np.clip(baseline, -4, 4)
    baseline -= baseline.mean(axis=0)
    baseline /= np.maximum(np.sqrt((baseline**2).mean(axis=0)), 1e-9)
    loadings = principal_axes(baseline).loadings
    together, singly = _imbalance(baseline, loadings, arm[None], arms)
    if loadings.shape[1] == 0:
        return None
    p_together = chdtrc(loadings.shape[1] * (arms - 1), together[0])
    if min(p_together, 2 * ndtr(-singly.max()) * baseline.shape[1] * arms) > 1e-3:
        return None
    # Normal tails are too thin for rare categories, so a refusal rests on an exact permutation test.
    rng = np.random.default_rng(0)
    kept = rng.permutation(len(arm))[:MOST_SHUFFLED_PATIENTS]
    baseline, arm = baseline[kept] - baseline[kept].mean(axis=0), arm[kept]
    together, singly = _imbalance(baseline, loadings, arm[None], arms)
    highest = np.zeros(2)
    for _ in range(SHUFFLES // 100):
        shuffled = _imbalance(baseline, loadings, rng.permuted(np.tile(arm, (100, 1)), axis=1), arms)
        highest = np.maximum(highest, [statistic.max() for statistic in shuffled])
        if (highest >= np.array([together[0], singly.max()]) * (1 - 1e-9)).all():
            return None
    return int(singly.argmax())


def _imbalance(baseline: Floats, loadings: Floats, assignments: Ints, arms: int) -> tuple[Floats, Floats]:
    """For each assignment, the chi-square over all columns, and each column's largest |z| over the arms."""
    together, singly = np.zeros(len(assignments)), np.zeros((len(assignments), baseline.shape[1]))
    for k in range(arms):
        member = (assignments == k).astype(float)
        count = max(member[0].sum(), 1.0)
        sums = member @ baseline
        together += ((sums @ loadings) ** 2).sum(axis=1) / count
        singly = np.maximum(singly, np.abs(sums) / np.sqrt(count * (1 - count / len(baseline))))
    return together, singly
