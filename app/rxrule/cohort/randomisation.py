"""Whether data that are taken to be randomised look it. The baseline columns should not predict the arm."""

import re
from collections.abc import Iterable

import numpy as np
from scipy.special import chdtrc, ndtr

from rxrule.cohort.design_columns import allocation_within
from rxrule.cohort.sampling import Sampling
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.glm.regression import principal_axes
from rxrule.outcomes.labels import OBVIOUS_CODINGS
from rxrule.trial.cells import keys
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec

# A randomised trial beats all of these on either of two statistics at most 2 times in 5,001.
SHUFFLES = 5000
MOST_SHUFFLED_PATIENTS = 20_000
# Only words that place it before randomisation may come first: "died_in_hospital" and "relapse_site" are outcomes.
STRATUM = re.compile(
    r"((rand|enrol|recruit|alloc|inclu)[a-z]*[ _.-]|(study|trial|entry|calendar|clinical)[ _.-])?"
    r"(period|phase|era|year|strat(um|a)|cent(re|er)|site|hospital|clinic|country|trial|study|cohort)"
    r"([ _.-]?(id|no|nr|num|number|code|name|ref))?",
    re.I,
)


def column_that_predicts_arm(baseline: Floats, arm: Ints, sampling: Sampling) -> int | None:
    """The most unbalanced column, if the columns clearly predict the arm together or singly, within strata."""
    # Clipping keeps one wild value from drowning the rest.
    baseline, stratum, arms = np.clip(baseline, -4, 4), sampling.stratum, int(arm.max()) + 1
    if np.ptp(sampling.weight) > 0:
        # Patients sampled by their outcome cannot be shuffled, so this rests on the normal tail, taken far out.
        scores = imbalance_in_standard_errors(baseline, arm, sampling)
        return int(scores.argmax()) if 2 * ndtr(-scores.max()) * len(scores) * arms < 1e-5 else None
    if sampling.units < len(arm):
        _, first, cluster = np.unique(sampling.cluster, return_index=True, return_inverse=True)
        if (arm == arm[first][cluster]).mean() > 0.95:
            baseline, arm, stratum = _means(baseline, cluster), arm[first], stratum[first]
    baseline = _centred(baseline, stratum)
    baseline /= np.maximum(np.sqrt((baseline**2).mean(axis=0)), 1e-9)
    loadings = principal_axes(baseline).loadings
    if loadings.shape[1] == 0:
        return None
    together, singly = _imbalance(baseline, loadings, arm[None], arms)
    p_together = chdtrc(loadings.shape[1] * (arms - 1), together[0])
    if min(p_together, 2 * ndtr(-singly.max()) * baseline.shape[1] * arms) > 1e-3:
        return None
    # Normal tails are too thin for rare categories, so a refusal rests on an exact permutation test.
    rng = np.random.default_rng(0)
    kept = rng.permutation(len(arm))[:MOST_SHUFFLED_PATIENTS]
    kept = kept[np.argsort(stratum[kept], kind="stable")]
    baseline, arm, stratum = _centred(baseline[kept], stratum[kept]), arm[kept], stratum[kept]
    together, singly = _imbalance(baseline, loadings, arm[None], arms)
    highest = np.zeros(2)
    for _ in range(SHUFFLES // 100):
        blocks = np.split(np.tile(arm, (100, 1)), np.flatnonzero(np.diff(stratum)) + 1, axis=1)
        shuffled = _imbalance(baseline, loadings, np.hstack([rng.permuted(part, axis=1) for part in blocks]), arms)
        highest = np.maximum(highest, [statistic.max() for statistic in shuffled])
        if (highest >= np.array([together[0], singly.max()]) * (1 - 1e-9)).all():
            return None
    return int(singly.argmax())


def imbalance_in_standard_errors(columns: Floats, arm: Ints, sampling: Sampling) -> Floats:
    """For each column, the largest |z| over the arms of its covariance with that arm, within strata."""
    columns = _centred(columns, sampling.stratum, sampling.weight).T
    chance = allocation_within(sampling.stratum, arm, sampling.weight)
    scores = []
    for k in range(int(chance.shape[1] == 2), chance.shape[1]):
        terms = columns * ((arm == k) - chance[:, k])
        scores.append(np.abs(sampling.mean(terms)) / np.sqrt(np.maximum(sampling.variance_of_mean(terms), 1e-18)))
    return np.asarray(np.max(scores, axis=0))


def undeclared_strata(rows: Rows, spec: TreatmentSpec, arm: Ints) -> list[str]:
    """The column, named like a centre, period or trial, whose values most clearly have allocations of their own."""
    if spec.strata or spec.cluster or spec.weights or spec.propensity is not None:
        return []
    share, chances = np.bincount(arm) / len(arm), {}
    for name in filter(STRATUM.fullmatch, set(rows.places) - {spec.treatment, spec.outcome, spec.time}):
        stratum, values = rows.column(rows.places[name][0]).iloc[rows.kept].astype(str).factorize()
        if len(values) < 2 or (stratum < 0).any() or _may_be_an_event(name, values):
            continue
        allocation = allocation_within(stratum, arm, np.ones(len(arm)))
        # With an arm in only some of its groups, the column more likely names the arms.
        if (allocation > 0).all(axis=1).mean() > 0.5:
            chances[name] = chdtrc((len(values) - 1) * (len(share) - 1), ((allocation - share) ** 2 / share).sum())
    return [name for name in sorted(chances, key=lambda name: (chances[name], name))[:1] if chances[name] < 1e-4]


def _may_be_an_event(name: str, values: Iterable[str]) -> bool:
    """A yes or no under "hospital" says who was admitted. To compare arms within that would hide the effect."""
    return name.casefold() in ("hospital", "clinic") and any(keys(values) <= set(coding) for coding in OBVIOUS_CODINGS)


def _means(columns: Floats, group: Ints, weight: Floats | None = None) -> Floats:
    """Groups by columns."""
    if not group.any():
        return np.asarray(np.average(columns, axis=0, weights=weight))[None]
    weight = np.ones(len(group)) if weight is None else weight
    totals = np.zeros((group.max() + 1, columns.shape[1]))
    np.add.at(totals, group, columns * weight[:, None])
    return np.asarray(totals / np.maximum(np.bincount(group, weight), 1e-300)[:, None])


def _centred(columns: Floats, stratum: Ints, weight: Floats | None = None) -> Floats:
    means = _means(columns, stratum, weight)
    return columns - (means if len(means) == 1 else means[stratum])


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
