"""How well a diagnostic score does on patients it has not seen, by repeated cross-fitting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
lazy from statsmodels.stats.proportion import proportion_confint

from rxrule.diagnostic.pauc_boost import scores_of, standing
from rxrule.diagnostic.study import Study
from rxrule.diagnostic.terms import AdditiveScore
from rxrule.evaluation.cross_fit import FOLDS
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.pauc.roc import WHOLE_CURVE, Window, area_variance, chance_area, partial_auc, true_positive_rates

# Finer where diagnostic tests are used.
CURVE_RATES = np.r_[np.arange(0, 40) / 200, np.arange(10, 51) / 50]


class ApparentAccuracy(Result):
    """On the patients that the score was fitted to, and so too good."""

    auc: float
    pauc: float
    sensitivity: float
    false_positive_rate: float


class RocCurve(Result):
    """The true-positive rate at each of a fixed list of false-positive rates."""

    false_positive_rate: list[float]
    apparent: list[float]
    held_out: list[float] | None = None


class DiagnosticEvaluation(Result):
    verdict: Literal["better_than_chance", "inconclusive", "not_evaluated"]
    statement: str
    window: tuple[float, float] = Field(description="The false-positive rates that `pauc` covers.")
    chance_pauc: float = Field(description="The pAUC of a score that knows nothing.")
    auc: Estimate | None = None
    pauc: Estimate | None = None
    sensitivity: Estimate | None = Field(None, description="The share of new cases above the cut-off.")
    false_positive_rate: Estimate | None = Field(None, description="The share of new controls above the cut-off.")
    apparent: ApparentAccuracy
    roc: RocCurve


@dataclass(frozen=True)
class Fold:
    repeat: int
    training: Ints
    held_out: Ints


@dataclass(frozen=True)
class HeldOutScores:
    """Repeats by patients: what the scores fitted without each patient said of them."""

    standing: Floats
    positive: Bools


def plan_folds(study: Study, seed: int) -> list[Fold]:
    """The luck of one split matters less in a large study, where a repeat also costs more."""
    repeats = 4 if study.size <= 300 else 2
    rng = np.random.default_rng([seed, 1])
    return [Fold(repeat, *rows) for repeat in range(repeats) for rows in study.folds(FOLDS, rng)]


def hold_out(study: Study, fold: Fold, fit: Callable[[Study], AdditiveScore]) -> tuple[Floats, Bools]:
    """Learn everything again without the fold's patients, then give their standing and whether each is positive."""
    training, test = study.take(fold.training), study.take(fold.held_out)
    score = fit(training)
    return standing(score, training, test), scores_of(score, test) > score.cut_off


def gather(study: Study, folds: list[Fold], results: list[tuple[Floats, Bools]]) -> HeldOutScores:
    shape = folds[-1].repeat + 1, study.size
    held_out = HeldOutScores(np.zeros(shape), np.zeros(shape, bool))
    for fold, (standings, positive) in zip(folds, results, strict=True):
        held_out.standing[fold.repeat, fold.held_out] = standings
        held_out.positive[fold.repeat, fold.held_out] = positive
    return held_out


def evaluate(
    study: Study, score: AdditiveScore, held_out: HeldOutScores | None, window: Window, target: Window
) -> DiagnosticEvaluation:
    """The verdict rests on the area over `target`, which is the one that the method maximised."""
    case, scores = study.case, scores_of(score, study)
    apparent = ApparentAccuracy(
        auc=partial_auc(scores, case),
        pauc=partial_auc(scores, case, window),
        sensitivity=(scores[case] > score.cut_off).mean(),
        false_positive_rate=(scores[~case] > score.cut_off).mean(),
    )
    evaluation = DiagnosticEvaluation(
        verdict="not_evaluated",
        statement="The score has not been tested on held-out patients, and its apparent accuracy is too good.",
        window=window,
        chance_pauc=chance_area(window),
        apparent=apparent,
        roc=RocCurve(false_positive_rate=CURVE_RATES.tolist(), apparent=_curve(scores[None], case)),
    )
    if held_out is None:
        return evaluation
    # Folds are pooled: the pAUC of one fold's few controls would be biased upwards.
    areas = {span: _area(held_out.standing, case, span) for span in (WHOLE_CURVE, window)}
    sensitivity, false_positive_rate = _rate(held_out.positive[:, case]), _rate(held_out.positive[:, ~case])
    shown = bool(score.terms) and areas[target].lower > chance_area(target)
    where = "" if target == WHOLE_CURVE else f" at false-positive rates from {target[0]:g} to {target[1]:g}"
    statement = (
        f"On held-out patients the score {'did' if shown else 'was not shown to do'} better than chance{where}; its "
        f"cut-off found {sensitivity.estimate:.0%} of cases and flagged {false_positive_rate.estimate:.0%} of controls."
    )
    return evaluation.model_copy(
        update={
            "verdict": "better_than_chance" if shown else "inconclusive",
            "statement": statement,
            "auc": areas[WHOLE_CURVE],
            "pauc": areas[window],
            "sensitivity": sensitivity,
            "false_positive_rate": false_positive_rate,
            "roc": evaluation.roc.model_copy(update={"held_out": _curve(held_out.standing, case)}),
        }
    )


def _curve(repeats: Floats, case: Bools) -> list[float]:
    heights = np.mean([true_positive_rates(scores, case, CURVE_RATES) for scores in repeats], axis=0)
    return list(heights.round(6).tolist())


def _area(repeats: Floats, case: Bools, window: Window) -> Estimate:
    estimates = np.array([partial_auc(scores, case, window) for scores in repeats])
    variances = np.array([area_variance(scores, case, window) for scores in repeats])
    return _interval(estimates, variances, window[1] - window[0], int(case.sum()))


def _rate(positive: Bools) -> Estimate:
    rates, patients = positive.mean(axis=1), positive.shape[1]
    return _interval(rates, rates * (1 - rates) / patients, 1.0, patients)


def _interval(estimates: Floats, variances: Floats, largest: float, patients: int) -> Estimate:
    """Wilson's interval for a share of `largest`, at the sample size that gives the variance within and between splits.

    Unlike estimate ± 2 SE it stays in range, and keeps a width when the groups are wholly separated.
    """
    share = float(np.clip(estimates.mean() / largest, 0, 1))
    # A repeat averages the luck of FOLDS fits, whereas the final score is a single one.
    variance = (variances.mean() + FOLDS * estimates.var(ddof=1)) / largest**2
    size = share * (1 - share) / variance if variance > 1e-20 and 0 < share < 1 else patients
    lower, upper = proportion_confint(share * size, size, method="wilson")
    lower, upper = np.clip(lower, 0, share), np.clip(upper, share, 1)
    return Estimate(estimate=largest * share, lower=largest * lower, upper=largest * upper)
