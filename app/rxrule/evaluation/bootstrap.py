"""The paper's own analysis: a percentile interval, Efron's correction for optimism, and the double bootstrap."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.trial import Trial
from rxrule.decision.decision import arms_by
from rxrule.evaluation.cross_fit import Learner
from rxrule.evaluation.estimates import Estimate, Result, percentile_interval
from rxrule.evaluation.measures import MEASURES, measure
from rxrule.kernels.arrays import Floats

# A resample's rows: its rule's measures on itself, their optimism, and the mean optimism of its own resamples.
APPARENT, OPTIMISM, INNER_OPTIMISM = range(3)
THETA = MEASURES.index("theta")


class Bootstrap(Result):
    resamples: int
    inner_resamples: int | None
    theta: Estimate | None = Field(description="The apparent θ̂ with its percentile interval.")
    theta_corrected: Estimate | None = Field(
        description="Less its optimism. The interval is the double bootstrap's, or else the apparent one, shifted."
    )
    optimism: float
    apparent: dict[str, Estimate | None] = Field(description="Every apparent measure, with its percentile interval.")
    corrected: dict[str, Estimate | None]


@dataclass(frozen=True)
class Resampling:
    cohort: Cohort
    trial: Trial
    learner: Learner
    default_arm: int
    inner_resamples: int
    seed: int

    def resample(self, number: int) -> Floats:
        """Depends on `number` alone, so any worker may compute it. Costs 1 + `inner_resamples` fits."""
        rng = np.random.default_rng([self.seed, 4, number])
        cohort, trial, own, optimism = self._refit(self.cohort, self.trial, rng)
        inner = np.array([self._refit(cohort, trial, rng)[3] for _ in range(self.inner_resamples)])
        return np.array([own, optimism, _mean_where_defined(inner.reshape(-1, len(MEASURES)))])

    def _refit(self, source: Cohort, whole: Trial, rng: np.random.Generator) -> tuple[Cohort, Trial, Floats, Floats]:
        rows = source.sampling.resample(source.arm, rng)
        cohort = source.take(rows)
        preparation = learn(cohort)
        trial = preparation.trial(cohort)
        rule = self.learner(trial)
        predicted = rule.predict(markers := preparation.markers(source))
        recommended = arms_by(rule, trial.cost, predicted, markers)
        own = measure(trial, recommended[rows], predicted[rows] if rule.gives_outcomes else None, self.default_arm)
        original = measure(whole, recommended, predicted if rule.gives_outcomes else None, self.default_arm)
        # As in TreatmentSelection, θ̂ is 0 where the few patients spared treatment all had the same arm.
        own[THETA], original[THETA] = np.nan_to_num([own[THETA], original[THETA]])
        return cohort, trial, own, own - original


def _mean_where_defined(draws: Floats) -> Floats:
    return np.asarray(np.nansum(draws, axis=0) / np.maximum((~np.isnan(draws)).sum(axis=0), 1))


def corrected_draws(draws: Floats, inner_resamples: int) -> Floats:
    optimism = draws[:, INNER_OPTIMISM] if inner_resamples else _mean_where_defined(draws[:, OPTIMISM])
    return draws[:, APPARENT] - optimism


def summarise_bootstrap(figures: Floats, draws: Floats, inner_resamples: int) -> Bootstrap:
    optimism = _mean_where_defined(draws[:, OPTIMISM])

    def intervals(estimates: Floats, spread: Floats) -> dict[str, Estimate | None]:
        return {
            name: None
            if np.isnan(estimate) or np.isnan(own).all()
            else percentile_interval(estimate, own[~np.isnan(own)])
            for name, estimate, own in zip(MEASURES, estimates, spread.T, strict=True)
        }

    plain = intervals(figures, draws[:, APPARENT])
    corrected = intervals(figures - optimism, corrected_draws(draws, inner_resamples))
    return Bootstrap(
        resamples=len(draws),
        inner_resamples=inner_resamples or None,
        theta=plain["theta"],
        theta_corrected=corrected["theta"],
        optimism=optimism[THETA],
        apparent=plain,
        corrected=corrected,
    )
