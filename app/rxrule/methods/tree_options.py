"""The options that the tree methods share."""

from pydantic import Field

from rxrule.learners.boosting import Booster
from rxrule.learners.tree import Controls
from rxrule.learners.tree_booster import tree_booster
from rxrule.methods.method import Options
from rxrule.trial.trial import Trial

RPART = Controls()


class TreeOptions(Options):
    min_split: int = Field(RPART.min_split, ge=2, le=10**6, description="The fewest patients in a node that is split.")
    min_leaf: int = Field(RPART.min_leaf, ge=1, le=10**6, description="The fewest patients in a leaf.")
    max_depth: int = Field(RPART.max_depth, ge=1, le=30, description="The most splits on the way to a leaf.")
    cp: float | None = Field(None, ge=0, le=1, description="The share of the root's risk that a split must save.")
    literal: bool = Field(False, description="Do exactly as the paper's R packages do. Unsafe with rare events.")


def set_up(trial: Trial, options: TreeOptions) -> Booster:
    sizes = options.min_split, options.min_leaf, options.max_depth
    if options.literal:
        controls = Controls(*sizes, RPART.cp if options.cp is None else options.cp, classify=trial.binary)
    else:
        controls = Controls(*sizes, options.cp or 0.0, 8.0, False, True, 10.0)
    return tree_booster(trial, controls, literal=options.literal)
