"""pAUCBoost (Komori and Eguchi 2010): an additive score that maximises the area under part of the ROC curve.

The score is F(x) = Σ Fₖ(xₖ), with a natural cubic spline or a step function for each marker. Each round adds the weak
learner, and the multiple of it, that most raises

    smoothed pAUC(F) - λ Σ ∫ Fₖ''(x)² dx,

where the pAUC is smoothed by putting the normal distribution function Φ(F(case) - F(control)) in place of the
indicator that a case outranks a control.

Departures: the filter and the cut-off are rxrule's own; the score is an average over λ and the number of rounds,
weighted by cross-validation; and a spline has one more learner (see `Spline`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator
lazy from scipy.special import softmax

from rxrule.diagnostic.study import Study
from rxrule.diagnostic.terms import MOST_KNOTS, AdditiveScore, Levels, Shape, Spline, Stumps, Term
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.pauc.path import boost_path
from rxrule.kernels.pauc.roc import MarkerRanks, Window, chance_area, share_below
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.method import Options
from rxrule.methods.references import Paper

KOMORI = Paper(
    "Komori (2010)",
    "Komori O (2010). Maximization of the partial area under the ROC curve using a boosting technique. Poster, "
    "Institute of Statistical Mathematics.",
)
KOMORI_EGUCHI = Paper(
    "Komori and Eguchi (2010)",
    "Komori O, Eguchi S (2010). A boosting method for maximizing the partial area under the ROC curve. "
    "BMC Bioinformatics.",
)
SOURCE = f"following {KOMORI}, a summary of {KOMORI_EGUCHI}"
# Nearly straight, gently curved and free, as multiples of the window's width.
PENALTIES = (1e-2, 1e-5, 1e-7)
MOST_DISCRETE_VALUES = 10
# A candidate's share falls by a factor of e for each such part of a standard error that it is behind the best. On the
# designs of benchmarks/pauc/simulation.py, 0.25 and 0.5 were as accurate as each other, and 0.5 was the steadier.
TEMPERATURE = 0.5
# An average uses every marker that any candidate does. One whose part has under this share of the score's standard
# deviation is left out, so that new patients are not asked for it.
SMALLEST_PART = 0.05
PATIENTS_TO_DEAL, MOST_DEALS = 300, 3
# Of the smaller group. More folds would not change the average enough to matter.
ENOUGH_HELD_OUT = 5000


class ScoreOptions(Options):
    """What pAUCBoost and AUCBoost share."""

    false_positive_rate: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share of new controls that the cut-off may call positive. "
        "Left out: the top of `window`, or 0.1 if that is 1.",
    )
    window: tuple[float, float] = Field(
        (0.0, 0.1), description="The lowest and highest false-positive rate of the pAUC."
    )
    rounds: int = Field(50, ge=1, le=500, description="The most rounds to run (the paper's T).")
    penalty: float | None = Field(
        None,
        ge=0,
        le=1e3,
        description="The roughness penalty (the paper's λ). Left out: an average over three.",
    )
    tune_rounds: bool = Field(True, description="Average over the rounds, weighted by cross-validation.")
    folds: int = Field(5, ge=2, le=10, description="The folds for tuning and for setting the cut-off.")
    keep: int | None = Field(
        None,
        ge=1,
        le=100,
        description="How many markers pass the filter. Left out: a tenth of the smaller group, from 10 to 50.",
    )
    knots: int = Field(5, ge=2, le=MOST_KNOTS, description="The knots of each spline; 2 gives a straight line.")
    log_skewed: bool = Field(True, description="Fit the spline of a skewed, non-negative marker on the log scale.")
    discrete: tuple[str, ...] = Field((), description="Markers that get stumps however many values they take.")
    continuous: tuple[str, ...] = Field(
        (), description="Markers that get a spline though they take 10 values or fewer."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 0 <= self.window[0] <= self.window[1] - 0.001 + 1e-12 or self.window[1] > 1:
            raise ValueError("`window` should be two rates from 0 to 1, at least 0.001 apart and the lower first")
        if both := sorted(set(self.discrete) & set(self.continuous)):
            raise ValueError(f'"{both[0]}" is under both `discrete` and `continuous`. Keep it under one')
        return self

    @property
    def rate(self) -> float:
        return self.false_positive_rate or (self.window[1] if self.window[1] < 1 else 0.1)


@dataclass(frozen=True)
class FittedScore:
    score: AdditiveScore
    # JSON-ready facts about the fit. Never anything per patient.
    details: dict[str, Any]


@dataclass(frozen=True)
class DiagnosticMethod:
    options: type[ScoreOptions]
    # The false-positive rates over which the area is maximised.
    target: Callable[[ScoreOptions], Window]
    # Completes the report's "The score was fitted by". `{low}` and `{high}` are filled in from the window.
    fitted_by: str
    references: tuple[Paper, ...] = (KOMORI, KOMORI_EGUCHI)

    def fit(self, study: Study, options: ScoreOptions, seed: int) -> FittedScore:
        """Deterministic, safe to call from several threads, and never fails on a fold."""
        return _fit_score(study, options, seed, self.target(options))


METHOD = DiagnosticMethod(
    ScoreOptions,
    target=lambda options: options.window,
    fitted_by="pAUCBoost, which maximises the area under the ROC curve between false-positive rates of {low:g} and "
    "{high:g}, " + SOURCE,
)


def _fit_score(study: Study, options: ScoreOptions, seed: int, target: Window) -> FittedScore:
    """Filter, boost the area over `target`, average, and set the cut-off. Each fold costs a run for each penalty."""
    width = target[1] - target[0]
    penalties = [float(f"{width * size:.3g}") for size in PENALTIES] if options.penalty is None else [options.penalty]

    def boost(rows: Ints) -> Paths:
        return WeakLearners.set_up(study.take(rows), options, target).boost(penalties, options.rounds)

    folds = _tuning_folds(study, options.folds, np.random.default_rng(seed))
    # The final run needs nothing from the folds', so it runs beside them.
    whole, *fitted = in_threads(boost, [np.arange(study.size), *(training for training, _ in folds)])
    areas = [paths.areas(study.take(held_out), target) for paths, (_, held_out) in zip(fitted, folds, strict=True)]
    judges = study.take(np.unique(np.concatenate([held_out for _, held_out in folds])))
    share = _shares(np.mean(areas, axis=0) / width, judges.smaller_group, tune_rounds=options.tune_rounds)
    score = whole.average(share)
    standings = [
        standing(paths.average(share), study.take(training), study.take(held_out[~study.case[held_out]]))
        for paths, (training, held_out) in zip(fitted, folds, strict=True)
    ]
    controls = int((~judges.case).sum())
    cut_off = _cut_off(scores_of(score, study), study, np.concatenate(standings), controls, options.rate)
    details = {
        "penalty": penalties[share.sum(axis=1).argmax()],
        "rounds": round(float(share.sum(axis=0) @ np.arange(1, options.rounds + 1))),
        "passed_filter": [study.names[k] for k in whole.passed],
    }
    return FittedScore(replace(score, cut_off=cut_off), details)


def _tuning_folds(study: Study, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """A small study is dealt several times, to even out the luck of the deal. A huge one needs only some folds."""
    deals = min(max(PATIENTS_TO_DEAL // study.size, 1), MOST_DEALS)
    needed = ceil(count * ENOUGH_HELD_OUT / max(study.smaller_group, 1))
    return [fold for _ in range(deals) for fold in study.folds(count, rng)[:needed]]


def _shares(areas: Floats, patients: int, *, tune_rounds: bool) -> Floats:
    """Each penalty and number of rounds' share of the final score, from its held-out area on a scale of 0 to 1.

    Many are within a standard error of the best, so taking the best alone would let the seed choose the score.
    """
    if not tune_rounds:
        areas = np.where(np.arange(areas.shape[1]) == areas.shape[1] - 1, areas, -np.inf)
    best = np.clip(areas.max(), 0.01, 0.99)
    standard_error = np.sqrt(best * (1 - best) / max(patients, 1))
    return np.asarray(softmax((areas - areas.max()) / (TEMPERATURE * standard_error)))


def scores_of(score: AdditiveScore, study: Study) -> Floats:
    return score.predict(study.values, study.size)


def standing(score: AdditiveScore, training: Study, test: Study) -> Floats:
    """Where new patients stand among the training patients, from 0 to 1: a scale that all folds' scores share."""
    return share_below(scores_of(score, training), scores_of(score, test))


@dataclass(frozen=True)
class WeakLearners:
    """The weak learners for some training patients, ready to boost under any penalty."""

    study: Study
    target: Window
    passed: Ints
    terms: tuple[Term, ...]
    learners: Floats
    roughness: Floats

    @classmethod
    def set_up(cls, study: Study, options: ScoreOptions, target: Window) -> Self:
        passed = study.best_markers(options.keep or min(max(study.smaller_group // 10, 10), 50), target)
        terms = tuple(term for marker in passed if (term := _empty_term(study, int(marker), options)))
        learners = _learners(terms, study)
        roughness = np.zeros((len(learners), len(learners)))
        for term, block in zip(terms, _blocks(terms), strict=True):
            roughness[block, block] = term.shape.roughness()
        return cls(study, target, passed, terms, learners, roughness)

    def boost(self, penalties: Sequence[float], rounds: int) -> Paths:
        # With nothing curved, every penalty gives the same path.
        distinct = penalties if self.roughness.any() else penalties[:1]
        runs = in_threads(
            lambda lam: boost_path(self.learners, self.study.case, lam * self.roughness, self.target, rounds),
            distinct,
            threads_for(self.study.size),
        )
        chosen, steps = (np.resize(part, (len(penalties), rounds)) for part in zip(*runs, strict=True))
        used, covariance = np.unique(chosen[steps != 0]), np.zeros_like(self.roughness)
        centred = self.learners[used] - self.learners[used].mean(axis=1, keepdims=True)
        covariance[np.ix_(used, used)] = centred @ centred.T / self.study.size
        return Paths(self.passed, self.terms, chosen, steps, covariance)


@dataclass(frozen=True)
class Paths:
    """A run of boosting for each penalty. Every round of every run gives a candidate score."""

    # The markers that passed the filter.
    passed: Ints
    terms: tuple[Term, ...]
    # Penalties by rounds: the learner added, and its coefficient.
    chosen: Ints
    steps: Floats
    # Of the learners that were chosen, among the training patients.
    covariance: Floats

    def areas(self, test: Study, target: Window) -> Floats:
        """Each candidate's area among other patients, penalties by rounds."""
        if not self.terms:
            return np.full(self.steps.shape, chance_area(target))
        learners = _learners(self.terms, test)
        runs = zip(self.chosen, self.steps, strict=True)
        scores = ((steps[:, None] * learners[chosen]).cumsum(axis=0) for chosen, steps in runs)
        return np.array([MarkerRanks.of(after_each_round).areas(test.case, target) for after_each_round in scores])

    def average(self, share: Floats) -> AdditiveScore:
        """The candidates' weighted mean, once they are put on one scale: a score grows with its rounds."""
        added = self.steps[:, :, None] * (self.chosen[:, :, None] == np.arange(len(self.covariance)))
        candidates = added.cumsum(axis=1)[share > 0]
        share, spread = share[share > 0], _spread(candidates, self.covariance)
        totals = (share * (share @ spread) / np.maximum(spread, 1e-100)) @ candidates
        least = SMALLEST_PART * _spread(totals, self.covariance) if len(share) > 1 else 0.0
        return AdditiveScore(
            tuple(
                replace(term, coefficients=totals[block])
                for term, block in zip(self.terms, _blocks(self.terms), strict=True)
                if _spread(totals[block], self.covariance[block, block]) > least
            )
        )


def _spread(coefficients: Floats, covariance: Floats) -> Floats:
    """The standard deviation of the score that each row of coefficients gives."""
    return np.asarray(np.sqrt(np.vecdot(coefficients @ covariance, coefficients).clip(0)))


def _empty_term(study: Study, marker: int, options: ScoreOptions) -> Term | None:
    """The marker's learners, with no weight yet; None if it is constant in these patients."""
    values = study.values(marker)
    values = values[~np.isnan(values)]
    distinct = len(np.unique(values))
    if distinct < 2:
        return None
    name = study.names[marker]
    shape: Shape
    if study.categorical[marker]:
        shape = Levels.of(values)
    elif name in options.discrete or (distinct <= MOST_DISCRETE_VALUES and name not in options.continuous):
        shape = Stumps.of(values)
    else:
        shape = Spline.of(values, options.knots, log_skewed=options.log_skewed)
    fill = shape.learners(values).mean(axis=1)
    return Term(marker, fill, shape, np.zeros(len(fill)))


def _learners(terms: tuple[Term, ...], study: Study) -> Floats:
    return np.vstack([np.empty((0, study.size)), *(term.learners(study.values(term.marker)) for term in terms)])


def _blocks(terms: tuple[Term, ...]) -> list[slice]:
    ends = np.cumsum([len(term.coefficients) for term in terms])
    return [slice(end - len(term.coefficients), end) for term, end in zip(terms, ends, strict=True)]


def controls_needed(rate: float) -> int:
    """With fewer controls than this, even a cut-off at the highest of them passes more than `rate` of new ones."""
    return int(np.ceil(1 / rate - 1e-9)) - 1


def _cut_off(scores: Floats, study: Study, held_out_standings: Floats, controls: int, rate: float) -> float:
    """The cut-off that holds `rate` both on held-out controls and on the training ones.

    Boosting pushes the training controls down, so their own quantile lets too many new controls through. A new
    control exceeds the k-th highest of n with probability k / (n + 1), which sets k. Tuning saw these controls too,
    so the aim is half a standard error below `rate`. Each of the `controls` was held out once in each deal.
    """
    aim = rate - 0.5 * np.sqrt(rate * (1 - rate) / controls)
    rank = max(int(aim * (controls + 1)), 1)
    # The middle one of the standings that share that rank.
    held_out = np.sort(held_out_standings)[-ceil((rank - 0.5) * len(held_out_standings) / controls)]
    training = np.sort(scores[~study.case])
    distinct = np.unique(scores)
    by_held_out = np.interp(held_out, share_below(scores, distinct), distinct)
    lowest = max(by_held_out, training[-max(int(aim * (len(training) + 1)), 1)])
    # The margin keeps a patient who ties with the cut-off negative, whatever the rounding on another machine.
    return float(lowest + 1e-9)
