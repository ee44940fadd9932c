"""The default: an average of many regression models, each weighted by its posterior probability.

The design is rxrule's own, in the family of Bayesian MARS (Denison, Mallick and Smith 1998). With T the arm and Y the
markers, a model is

    link(E[outcome | T, Y]) = a(T) + Σ βₖ cₖ(T) Bₖ(Y),

where Bₖ is a product of up to three ramps (kernels/terms/ramps.py), and the pattern cₖ either acts in every arm or
contrasts them. Reversible-jump chains (Green 1995) draw the terms, under a normal approximation to the likelihood. The
rule is the posterior mean of the linear predictor. docs/methods/auto.md gives the priors and the evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Ints
from rxrule.kernels.terms.dictionary import FIRST_RAMP, LINE, MARKER, ORDER, PATTERN, PROGNOSTIC, SHAPE, STEP
from rxrule.methods.auto.average import average, draw_posterior
from rxrule.methods.auto.chain import Draw, ramp_choices
from rxrule.methods.auto.skew import on_log_scale
from rxrule.methods.method import Fitted, Method, Options

# A model counts towards the last of these that describes any part of its treatment effect.
MEMBERS = ("same_for_everyone", "follows_baseline_risk", "linear", "curves", "steps", "products")
SAME, FOLLOWS_RISK, LINEAR, CURVES, STEPS, PRODUCTS = range(len(MEMBERS))
LISTED_MARKERS = 10


class AutoOptions(Options):
    """There is nothing to set."""


def fit(trial: Trial, options: AutoOptions, seed: int) -> Fitted:
    logged = on_log_scale(trial)
    draws, columns = draw_posterior(logged or trial, seed, counted=bool(trial.link.log_sign))
    rule, details = average(draws, columns, logged or trial), _details(draws, columns, trial)
    if logged is None:
        return Fitted(rule, details)
    return Fitted(replace(rule, shift=-trial.origin / trial.unit), details | {"link": "log"})


def _remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    skewed = "This outcome is skewed and never negative, so the terms were instead summed on the log of its mean."
    return [skewed] if details.get("link") == "log" else []


def _details(draws: Sequence[Draw], columns: Ints, trial: Trial) -> dict[str, Any]:
    """How the posterior is shared among kinds of model, and which columns change the effect or the prognosis."""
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
    }


METHOD = Method(
    AutoOptions,
    fit,
    fitted_by="Bayesian model averaging, in a design that is rxrule's own. Each model is a sum of terms on {scale}: "
    "lines, curves and steps in one marker, and products of up to three, which either act in every arm or change the "
    "effect of treatment. The rule is the mean of models drawn from an approximate posterior by reversible-jump Markov "
    "chains",
    remarks=_remarks,
)
