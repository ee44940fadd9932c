"""pAUCBoost (Komori and Eguchi 2010): an additive score that maximises the area under part of the ROC curve.

The score is F(x) = Σ Fₖ(xₖ), with a natural cubic spline or a step function for each marker. Each round adds the weak
learner, and the multiple of it, that most raises

    smoothed pAUC(F) - λ Σ ∫ Fₖ''(x)² dx,

where the pAUC is smoothed by putting the normal distribution function Φ(F(case) - F(control)) in place of the
indicator that a case outranks a control.

Departures: the filter, the tuning and the cut-off are rxrule's own, and a spline has one more learner (see `Spline`).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from rxrule.diagnostic.study import Study
from rxrule.diagnostic.terms import MOST_KNOTS, AdditiveScore, Levels, Shape, Spline, Stumps, Term
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.pauc.path import boost_path
from rxrule.kernels.pauc.roc import MarkerRanks, Window, share_below
from rxrule.kernels.threads import in_threads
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
        None, ge=0, le=1e3, description="The roughness penalty (the paper's λ). Left out: chosen by cross-validation."
    )
    tune_rounds: bool = Field(True, description="Choose the rounds, up to `rounds`, by cross-validation.")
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
    """Filter, tune, boost the area over `target`, and set the cut-off. Costs 4 × `folds` + 1 runs of boosting."""
    rng = np.random.default_rng(seed)
    penalty, rounds = _tune(study, options, target, rng)
    weak = WeakLearners.set_up(study, options, target)
    score = weak.score(penalty, rounds)

    def held_out_controls(fold: tuple[Ints, Ints]) -> Floats:
        training, test = map(study.take, fold)
        return standing(WeakLearners.set_up(training, options, target).score(penalty, rounds), training, test)[
            ~test.case
        ]

    # Fresh folds: in those that chose the penalty and rounds, the controls' scores are low by selection.
    standings = list(in_threads(held_out_controls, study.folds(options.folds, rng)))
    cut_off = _cut_off(scores_of(score, study), study, np.concatenate(standings), options.rate)
    details = {"penalty": penalty, "rounds": rounds, "passed_filter": [study.names[k] for k in weak.passed]}
    return FittedScore(replace(score, cut_off=cut_off), details)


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
        smaller_group = int(min(study.case.sum(), (~study.case).sum()))
        passed = study.best_markers(options.keep or min(max(smaller_group // 10, 10), 50), target)
        terms = tuple(term for marker in passed if (term := _empty_term(study, int(marker), options)))
        learners = _learners(terms, study)
        roughness = np.zeros((len(learners), len(learners)))
        for term, block in zip(terms, _blocks(terms), strict=True):
            roughness[block, block] = term.shape.roughness()
        return cls(study, target, passed, terms, learners, roughness)

    def path(self, penalty: float, rounds: int) -> tuple[Ints, Floats]:
        return boost_path(self.learners, self.study.case, penalty * self.roughness, self.target, rounds)

    def score(self, penalty: float, rounds: int) -> AdditiveScore:
        totals = np.bincount(*self.path(penalty, rounds), minlength=len(self.learners)).astype(float)
        parts = zip(self.terms, (totals[block] for block in _blocks(self.terms)), strict=True)
        return AdditiveScore(tuple(replace(term, coefficients=part) for term, part in parts if part.any()))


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


def _tune(study: Study, options: ScoreOptions, target: Window, rng: np.random.Generator) -> tuple[float, int]:
    """The penalty and rounds with the best mean held-out area. Ties go to the smoother and the shorter."""
    width = target[1] - target[0]
    penalties = [float(f"{width * size:.3g}") for size in PENALTIES] if options.penalty is None else [options.penalty]
    if len(penalties) == 1 and not options.tune_rounds:
        return penalties[0], options.rounds

    def held_out_areas(fold: tuple[Ints, Ints]) -> Floats:
        weak, test = WeakLearners.set_up(study.take(fold[0]), options, target), study.take(fold[1])
        learners, areas = _learners(weak.terms, test), np.zeros((len(penalties), options.rounds))
        # With nothing curved, every penalty gives the same path.
        distinct = penalties if weak.roughness.any() else penalties[:1]
        for row, penalty in enumerate(distinct if weak.terms else ()):
            chosen, coefficients = weak.path(penalty, options.rounds)
            after_each_round = (coefficients[:, None] * learners[chosen]).cumsum(axis=0)
            areas[row:] = MarkerRanks.of(after_each_round).areas(test.case, target)
        return areas

    areas = np.sum(list(in_threads(held_out_areas, study.folds(options.folds, rng))), axis=0)
    if not options.tune_rounds:
        areas[:, :-1] = -np.inf
    row, column = np.argwhere(areas >= areas.max() - 1e-12)[0]
    return penalties[row], int(column) + 1


def controls_needed(rate: float) -> int:
    """With fewer controls than this, even a cut-off at the highest of them passes more than `rate` of new ones."""
    return int(np.ceil(1 / rate - 1e-9)) - 1


def _cut_off(scores: Floats, study: Study, held_out_standings: Floats, rate: float) -> float:
    """The cut-off that holds `rate` both on held-out controls and on the training ones.

    Boosting pushes the training controls down, so their own quantile lets too many new controls through. A new
    control exceeds the k-th highest of n with probability k / (n + 1), which sets k. Tuning saw these controls too,
    so the aim is half a standard error below `rate`.
    """
    controls = len(held_out_standings)
    aim = rate - 0.5 * np.sqrt(rate * (1 - rate) / controls)
    rank = max(int(aim * (controls + 1)), 1)
    distinct = np.unique(scores)
    by_held_out = np.interp(np.sort(held_out_standings)[-rank], share_below(scores, distinct), distinct)
    lowest = max(by_held_out, np.sort(scores[~study.case])[-rank])
    # The margin keeps a patient who ties with the cut-off negative, whatever the rounding on another machine.
    return float(lowest + 1e-9)
