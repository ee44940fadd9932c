"""Outcome-weighted learning (Zhao et al. 2012): classify the better arm, with a weighted hinge loss.

With A = ±1 the arm received, π its probability, R ≥ 0 the reward and f a score of the markers Y, the paper minimises

    mean of  (R / π) max(0, 1 - A f(Y))  +  λ ‖f‖²,

and treats where f(Y) > 0.

Departures: unless `weights` is "outcome", (R / π) A becomes the doubly robust gain from treatment, whose size is the
weight and whose sign is the class. That is less noisy, and does not depend on where the outcome's zero lies (compare
Zhou et al. 2017). Weights are scaled to mean 1. The Gaussian kernel is approximated by random Fourier features.
A long-tailed marker enters as its logarithm, since its few high values would otherwise flatten the rule to one arm.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.hinge.pegasos import pegasos
from rxrule.kernels.hinge.problem import HingeProblem, narrowed
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.method import Fitted, Method, Options
from rxrule.methods.references import Paper
from rxrule.methods.shared.adjustment import with_score
from rxrule.methods.shared.logarithms import with_logarithms
from rxrule.methods.shared.value_search import treatment_gains
from rxrule.rules.scores import KernelScore, LinearScore, LoggedScore, RandomFeatures

ZHAO = Paper(
    "Zhao et al. (2012)",
    "Zhao Y, Zeng D, Rush AJ, Kosorok MR (2012). Estimating individualized treatment rules using outcome weighted "
    "learning. Journal of the American Statistical Association.",
)
PENALTIES = 6
# A penalty is a normal prior on the slopes, under which the score has the variance (features' total) / (2 n lam).
# The hinge is flat beyond a score of 1, so a wider prior than this only fits noise, and is by far the slowest to solve.
WIDEST_PRIOR = 10
# Once this many patients have been held out, more folds would not change the choice enough to matter.
ENOUGH_HELD_OUT = 20_000
# Near enough to the optimum to rank penalties.
TUNING_TOLERANCE = 1e-3
# A score this close to 0 owes its sign to the solver's rounding.
UNDECIDED = 1e-6
REFERENCE_LAM, REFERENCE_STEPS = 0.01, 2000


class OwlOptions(Options):
    solver: Literal["exact", "pegasos"] = Field(
        "exact", description="`exact` finds the optimum; `pegasos` takes `n_iter` steps on unscaled markers."
    )
    lam: float | None = Field(
        None, ge=1e-6, le=1e6, description="The ridge penalty. Left out: cross-validated, or 0.01 for `pegasos`."
    )
    weights: Literal["residual", "outcome"] | None = Field(
        None, description="What weights a patient. Left out: `residual`, or `outcome` for `pegasos`."
    )
    kernel: Literal["linear", "gaussian"] = Field("linear", description="`gaussian` allows a curved boundary.")
    bandwidth: float = Field(
        1.0, ge=0.05, le=20, description="The Gaussian kernel is exp(-mean squared difference / (2 * bandwidth^2))."
    )
    waves: int = Field(100, ge=10, le=500, description="The random frequencies that stand in for the Gaussian kernel.")
    folds: int = Field(5, ge=2, le=20, description="The folds for choosing `lam`.")
    logarithms: bool = Field(True, description="Take the logarithm of a long-tailed marker. `pegasos` never does.")
    n_iter: int | None = Field(None, ge=1, le=200_000, description="The steps for `pegasos`. Left out: 2000.")

    @model_validator(mode="after")
    def _agree_with_the_solver(self) -> Self:
        if self.solver == "pegasos" and (self.kernel != "linear" or self.weights == "residual"):
            raise ValueError('"pegasos" has only a linear kernel and outcome weights. Leave out `solver` for others.')
        if self.solver == "exact" and self.n_iter is not None:
            raise ValueError('`n_iter` is for "pegasos". Leave it out, or set `solver` to "pegasos".')
        return self


def fit(trial: Trial, options: OwlOptions, seed: int) -> Fitted:
    if options.solver == "pegasos":
        return _fit_reference(trial, options.lam or REFERENCE_LAM, options.n_iter or REFERENCE_STEPS)
    trial, logarithms = with_logarithms(trial) if options.logarithms else (trial, None)
    fitted = _fit_exactly(trial, options, seed)
    if logarithms is None:
        return fitted
    details = fitted.details | {"logarithms": [trial.columns.names[place] for place in logarithms.places]}
    return replace(fitted, rule=LoggedScore(logarithms, fitted.rule), details=details)


def _fit_exactly(trial: Trial, options: OwlOptions, seed: int) -> Fitted:
    """Minimise mean(weight * max(0, 1 - side * score)) + lam * |slopes|^2, with weights of mean 1."""
    rng = np.random.default_rng(seed)
    details: dict[str, Any] = {}
    # A doubly robust gain is the patient's residual over their arm's probability, signed by their arm.
    scored = with_score(trial)
    gains = residual_gains = treatment_gains(trial, fit_outcome_model(scored).predict(scored.markers))
    if options.weights == "outcome":
        reward, details["shift"] = _shifted_reward(trial)
        gains = (2 * trial.arm - 1) * reward * trial.inverse_probability * trial.sampling.weight
    waves, columns = None, trial.markers.shape[1]
    if options.kernel == "gaussian":
        waves = RandomFeatures.draw(columns, options.waves, 1 / (2 * columns * options.bandwidth**2), rng)
    features = waves.of(trial.markers) if waves else trial.markers
    lam = options.lam or _choose_penalty(trial, features, gains, residual_gains, options.folds, rng)
    solution = HingeProblem.of(features, gains).solve(lam)
    linear = _off_the_cut(LinearScore(solution.coefficients), features, residual_gains)
    details |= {"lam": lam, "hinge": solution.objective, "duality_gap": solution.gap}
    if waves:
        return Fitted(KernelScore(waves, linear), details)
    return Fitted(linear, details | linear.in_own_units(trial.columns))


def _off_the_cut(rule: LinearScore, features: Floats, gains: Floats) -> LinearScore:
    """Give patients with a score of 0 their better arm. A marker with levels 0, 1, 2 often gets scores 1, 0, -1."""
    undecided = np.abs(rule.score(features)) < UNDECIDED
    if not undecided.any():
        return rule
    coefficients = rule.coefficients.copy()
    coefficients[0] += 2 * UNDECIDED * (1 if gains @ undecided > 1e-9 else -1)
    return LinearScore(coefficients)


def _choose_penalty(
    trial: Trial, features: Floats, gains: Floats, judged_by: Floats, folds: int, rng: np.random.Generator
) -> float:
    """The penalty whose rules have the best held-out value. A tie goes to the stronger."""
    # From strong enough to give nearly everyone one arm, down to too weak to matter.
    variance = features.var(axis=0).sum()
    weakest = max(min(1e-3, 1 / trial.size), variance / (2 * trial.size * WIDEST_PRIOR))
    penalties = np.geomspace(max(variance, 0.1), weakest, PENALTIES)
    features = narrowed(features)

    def held_out_values(fold: tuple[Ints, Ints]) -> list[Floats]:
        training, held_out = fold
        problem, unseen = HingeProblem.of(features[training], gains[training]), features[held_out]
        rules = (LinearScore(problem.solve(lam, TUNING_TOLERANCE).coefficients) for lam in penalties)
        return [judged_by[held_out] @ (rule.score(unseen) > 0) for rule in rules]

    used = trial.folds(folds, rng)[: ceil(folds * ENOUGH_HELD_OUT / trial.size)]
    value = np.sum(list(in_threads(held_out_values, used, threads_for(features.size))), axis=0)
    return float(penalties[np.argmax(value >= value.max() - 1e-9)])


def _shifted_reward(trial: Trial) -> tuple[Floats, float]:
    """The utility in the data's own units, raised just enough that no observed one is negative, and by how much."""
    reward = trial.origin + trial.unit * trial.utility
    # Undoing the standardisation leaves rounding error where the data had 0.
    reward[np.abs(reward) < 1e-13 * np.abs(reward).max()] = 0.0
    shift = max(0.0, -float(reward.min(where=trial.weight > 0, initial=0.0)))
    return reward + shift, shift


def _fit_reference(trial: Trial, lam: float, steps: int) -> Fitted:
    """The procedure of the R function `Owltrn`, with its figures under its names."""
    columns, used = trial.columns, ~trial.columns.redundant
    design = np.column_stack([np.ones(trial.size), (columns.centre + columns.scale * trial.markers)[:, used]])
    sided = np.ascontiguousarray(design * (2 * trial.arm - 1)[:, None], float)
    reward, shift = _shifted_reward(trial)
    patient_weight = trial.inverse_probability * trial.sampling.weight
    weight = reward * patient_weight
    weight /= weight.mean() or 1.0
    beta = pegasos(sided, weight, lam, steps)
    slopes = np.zeros(len(used))
    slopes[used] = beta[1:]
    rule = LinearScore(np.r_[beta[0] + slopes @ columns.centre, slopes * columns.scale])
    treated = rule.score(trial.markers) > 0

    def value(treat: Bools | bool) -> float | None:
        followed = patient_weight * (trial.arm == treat)
        return float(followed @ reward / followed.sum()) if followed.any() else None

    details = {
        "lam": lam,
        "beta": beta.tolist(),
        "estimate": value(treated),
        "value": value(treated),
        "value_all_treated": value(True),
        "value_all_control": value(False),
        "n_treated_by_rule": int(treated.sum()),
        "hinge": float(np.mean(weight * np.maximum(0, 1 - sided @ beta)) + lam * beta[1:] @ beta[1:]),
        "shift": shift,
        "n": trial.size,
        "p": len(beta),
    }
    warning = (
        f'"pegasos" stops after {steps} steps on unscaled markers, wherever it has got to, and one more step can '
        "change who is treated. Leave out `solver` for the optimum."
    )
    return Fitted(rule, details | rule.in_own_units(columns), (warning,))


def _remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    departure = "Patients were weighted by their residuals from a ridge regression, which is rxrule's own choice."
    remarks = [departure] if options.get("solver") == "exact" and options.get("weights") != "outcome" else []
    return remarks + ["Markers with a long upper tail entered as logarithms."] * ("logarithms" in details)


METHOD = Method(
    OwlOptions,
    fit,
    many_arms=False,
    gives_benefit=False,
    warm_up=({"solver": "pegasos", "n_iter": 1}, {"kernel": "gaussian", "lam": 1.0}),
    fewest_cells_to_share=40_000,
    fitted_by=f"outcome-weighted learning, a weighted classification with the hinge loss, after {ZHAO}",
    references=(ZHAO,),
    remarks=_remarks,
)
