"""The options that the tree methods share, and the controls that they stand for."""

import math

from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.kernels.trees.growing import DEVIANCE, MISCLASSIFIED, SQUARED_ERROR, Controls
from rxrule.methods.method import Options

RPART = Controls()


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
    binary_risk = MISCLASSIFIED if options.literal else DEVIANCE
    risk = binary_risk if trial.link.logistic else SQUARED_ERROR
    controls = Controls(options.min_split, options.min_leaf, options.max_depth, risk=risk)
    if not options.literal:
        # The best of p splits on noise gains about 2 log p more than one does.
        penalty += 2 * math.log(trial.markers.shape[1])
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
