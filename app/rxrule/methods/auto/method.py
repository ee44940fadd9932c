"""The default: an average of many regression models, each weighted by its posterior probability.

The design is rxrule's own, in the family of Bayesian MARS (Denison, Mallick and Smith 1998). With T the arm and Y the
markers, a model is

    link(E[outcome | T, Y]) = a(T) + Σ βₖ cₖ(T) Bₖ(Y),

where Bₖ is a product of up to three ramps (kernels/terms/ramps.py), and the pattern cₖ either acts in every arm or
contrasts them. Reversible-jump chains (Green 1995) draw the terms, under a normal approximation to the likelihood. The
rule is the posterior mean of the expected outcome. docs/methods/auto.md gives the priors and the evidence.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Ints
from rxrule.kernels.terms.dictionary import FIRST_RAMP, LINE, MARKER, ORDER, PATTERN, PROGNOSTIC, SHAPE, STEP
from rxrule.methods.auto.average import average, convergence, without_each_fold
from rxrule.methods.auto.chain import ramp_choices
from rxrule.methods.auto.posterior import SEARCHED_PATIENTS, Effort, Posterior, draw_posterior
from rxrule.methods.method import Fitted, Method, Options, Progress
from rxrule.rules.rule import Rule

# A model counts towards the last of these that describes any part of its treatment effect.
MEMBERS = ("same_for_everyone", "follows_baseline_risk", "linear", "curves", "steps", "products")
SAME, FOLLOWS_RISK, LINEAR, CURVES, STEPS, PRODUCTS = range(len(MEMBERS))
LISTED_MARKERS = 10
BRIEF = Effort(chains=1, warm_up_rounds=15, kept_rounds=15)
QUICK = Effort(chains=2, warm_up_rounds=15, kept_rounds=45)
# Past this many patients a refit is shortened. What that adds to its regret is far below a gain's standard error.
QUICK_PATIENTS = 100_000
THOROUGH = Effort(chains=4, warm_up_rounds=20, kept_rounds=140)
THOROUGH_PATIENTS, FEWEST_KEPT_ROUNDS = 2500, 25
# In a larger trial the error is that of terms not yet found, so the same time goes further on a long search.
SEARCHING = Effort(chains=2, warm_up_rounds=80, kept_rounds=140)
SEARCHING_PATIENTS = 30_000


class AutoOptions(Options):
    """There is nothing to set."""


def fit(trial: Trial, options: AutoOptions, seed: int) -> Fitted:
    """For a resample, where a short chain is enough."""
    effort = QUICK if trial.size <= SEARCHED_PATIENTS else replace(QUICK, chains=1)
    posterior = draw_posterior(trial, _shortened(effort, trial.size / QUICK_PATIENTS, BRIEF.kept_rounds), seed)
    return Fitted(average(posterior), _details(posterior, trial))


def sketch(trial: Trial, seed: int) -> Rule:
    """From one brief chain, for a method that only leans on the predictions."""
    return average(draw_posterior(trial, BRIEF, seed))


def fit_final(trial: Trial, options: AutoOptions, seed: int, fold: Ints, progress: Progress) -> Fitted:
    """Long enough that the seed hardly matters, and that the same draws serve for the evaluation."""
    effort = SEARCHING if trial.size > SEARCHING_PATIENTS else THOROUGH
    effort = _shortened(effort, trial.size / THOROUGH_PATIENTS, FEWEST_KEPT_ROUNDS)
    posterior = draw_posterior(trial, effort, seed, fold if len(fold) else None, progress)
    rule = average(posterior)
    details = _details(posterior, trial) | {"convergence": convergence(posterior, rule)}
    return Fitted(rule, details, without_fold=without_each_fold(posterior) if len(fold) else ())


def _shortened(effort: Effort, times_larger: float, fewest_rounds: int) -> Effort:
    """The rounds that are kept fall with the square root of a trial's size."""
    return replace(effort, kept_rounds=max(int(effort.kept_rounds / max(times_larger, 1) ** 0.5), fewest_rounds))


def _details(posterior: Posterior, trial: Trial) -> dict[str, Any]:
    """How the posterior is shared among kinds of model, and which columns change the effect or the prognosis."""
    draws, columns = posterior.draws, posterior.columns
    scale = "hazard" if posterior.of_hazard else "log" if posterior.trial.link != trial.link else None
    terms = np.concatenate([draw.terms[1:] for draw in draws])
    draw_of = np.repeat(np.arange(len(draws)), [len(draw.terms) - 1 for draw in draws])
    effect, shape, marker = terms[:, PATTERN] != PROGNOSTIC, terms[:, FIRST_RAMP + SHAPE], ramp_choices(terms, MARKER)
    kind = np.select([terms[:, ORDER] > 1, shape == STEP, shape != LINE], [PRODUCTS, STEPS, CURVES], LINEAR)
    richest = np.array([FOLLOWS_RISK if draw.tilted else SAME for draw in draws])
    np.maximum.at(richest, draw_of[effect], kind[effect])

    def likeliest(in_role: Bools) -> dict[str, float]:
        used = np.zeros((len(draws), len(columns) + 1), bool)
        used[draw_of[in_role, None], marker[in_role]] = True
        chance = used[:, :-1].mean(axis=0)
        listed = np.argsort(-chance, kind="stable")[:LISTED_MARKERS]
        return {
            trial.columns.names[columns[index]]: round(float(chance[index]), 2) for index in listed if chance[index]
        }

    weights = np.bincount(richest, minlength=len(MEMBERS)) / len(draws)
    return {
        "members": dict(zip(MEMBERS, weights.round(3).tolist(), strict=True)),
        "effect_modifiers": likeliest(effect),
        "prognostic_markers": likeliest(~effect),
    } | ({"link": scale} if scale else {})


METHOD = Method(
    AutoOptions,
    fit,
    fit_final=fit_final,
    fitted_by="Bayesian model averaging, in a design that is rxrule's own. Each model is a sum of terms on {scale}: "
    "lines, curves and steps in one marker, and products of up to three, which either act in every arm or change the "
    "effect of treatment. The rule is the mean of models drawn from an approximate posterior by reversible-jump Markov "
    "chains",
)
