"""What the tree methods share: their options, the controls that those stand for, and the tree as a working model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.counter_random import make_key
from rxrule.kernels.trees.boosting import TreeBoosting, boost_trees
from rxrule.kernels.trees.growing import Controls, make_grower, make_store, node_risk
from rxrule.kernels.trees.predicting import make_router, select
from rxrule.methods.method import Options
from rxrule.methods.shared.boosting import BoostedModels, Booster
from rxrule.methods.shared.weights import efficiency
from rxrule.rules.forest import Forest

RPART = Controls()
# In standard deviations: a marker value this near to zero is zero, rounded differently.
SAME_VALUE = 1e-9


class SizeOptions(Options):
    min_split: int = Field(RPART.min_split, ge=2, le=10**6, description="The fewest patients in a node that is split.")
    min_leaf: int = Field(RPART.min_leaf, ge=1, le=10**6, description="The fewest patients in a leaf.")


class TreeOptions(SizeOptions):
    max_depth: int = Field(RPART.max_depth, ge=1, le=30, description="The most splits on the way to a leaf.")
    cp: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of the root's risk that a split must save. "
        "Left out, it follows the numbers of patients and markers; with `literal` it is 0.01.",
    )
    smoothing: float | None = Field(
        None,
        ge=0,
        le=10**6,
        description="A node leans on its parent's value as on this many more patients. "
        "Left out, it is 30 for one tree, 10 in boosting and 0 with `literal`.",
    )
    literal: bool = Field(
        False,
        description="Grow rpart's tree, as the paper did. With rare events it may prune the treatment effect away.",
    )


def tree_controls(trial: Trial, options: TreeOptions, *, penalty: float, smoothing: float) -> Controls:
    """`penalty` and `smoothing` are the method's own defaults."""
    risk = node_risk(trial.link.fixed_dispersion, as_rpart=options.literal)
    controls = Controls(options.min_split, options.min_leaf, options.max_depth, risk=risk)
    if not options.literal:
        # The best of p splits on noise gains about 2 log p more than one does.
        penalty += 2 * math.log(trial.markers.shape[1])
        if np.ptp(trial.sampling.weight) > 0:
            # Both suppose that a patient's weight says nothing of their outcome.
            gained = float(efficiency(trial.outcome, trial.weight, 0 * trial.arm)[0])
            penalty, smoothing = penalty / gained, smoothing / gained
            # A leaf of a few cases may lack a control by chance, and would then show a risk near 100%.
            controls = controls._replace(min_leaf=round(options.min_leaf * max(gained, 1.0)))
        controls = controls._replace(cp=0.0, penalty=penalty, arms_first=True, smoothing=smoothing)
    if options.cp is not None:
        controls = controls._replace(cp=options.cp, penalty=0.0)
    return controls if options.smoothing is None else controls._replace(smoothing=options.smoothing)


def cautions(options: TreeOptions) -> tuple[str, ...]:
    literal = (
        "`literal` trees can prune away the treatment effect, above all with rare events, and then give everyone "
        "control. They are for reproducing the paper: leave the option out for a rule to use."
    )
    return (literal,) if options.literal else ()


def stopped_early(done: int, rounds: int) -> tuple[str, ...]:
    """The warning for a run whose trees filled the room that a model has for them."""
    warning = (
        f"Boosting stopped after {done:,} of {rounds:,} rounds, because the trees reached the most nodes that a model "
        "may hold. The rule uses those rounds. Raise `min_leaf` for smaller trees, so that all the rounds fit."
    )
    return (warning,) if done < rounds else ()


def tree_remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    departure = "The trees were grown with rxrule's own defaults, which depart from the paper's."
    return [departure] if options.get("literal") is False else []


def _zero(trial: Trial, own_units: bool) -> Floats:
    """Each marker's zero: its mean, or the zero of the data's own units. Patients who have that value tie with it."""
    zero = -trial.columns.centre / trial.columns.scale if own_units else np.zeros(trial.markers.shape[1])
    nearest = trial.markers[np.abs(trial.markers - zero).argmin(axis=0), np.arange(len(zero))]
    return np.where(np.abs(nearest - zero) < SAME_VALUE, nearest, zero)


def tree_booster(trial: Trial, controls: Controls, *, own_units: bool, resample: bool, seed: int) -> Booster:
    """A tree on the paper's predictors {T, TY, (1 - T)Y}, ready to be boosted.

    Args:
        trial: The patients.
        controls: How each tree is grown and pruned.
        own_units: Multiply T by the markers as the data give them, and not by the centred ones.
        resample: Multiply each round's weights by random ones.
        seed: For those random weights.
    """
    # Patients who share a node then lie near each other in memory, which matters in a large trial.
    order = np.lexsort((trial.markers[:, 0], trial.arm))
    trial = trial.take(order)
    zero = _zero(trial, own_units)
    base, cost = np.array(trial.weight, float), np.array(trial.cost, float)
    grower = make_grower(trial.markers, trial.arm, trial.arms, trial.outcome, base, zero, controls)
    router, key = make_router(trial.size), make_key(np.random.default_rng(seed))

    def run(rounds: int, power: float, cap: float) -> BoostedModels:
        store = make_store(grower, rounds + 1)

        def average(slots: Ints, share: Floats) -> Forest:
            return Forest(*select(store, slots), share, zero, trial.arms, trial.link.logistic)

        state = TreeBoosting(grower, store, router, resample, key, np.empty(trial.size), np.ones(1))
        slots, expected = boost_trees(state, base, cost, rounds, float(power), float(cap))
        # Rounds that a cycle settles are never run.
        predicted = expected.T[np.argsort(order)] if resample else None
        return BoostedModels(slots, average, predicted, stopped_early(len(slots), rounds))

    return run
