"""A single tree with marker-by-treatment interactions: Kang, Janes and Huang (2014), section 3.1.2."""

from rxrule.methods.method import Fitted, Method
from rxrule.methods.tree_options import TreeOptions, set_up
from rxrule.trial.trial import Trial


def fit(trial: Trial, options: TreeOptions, seed: int) -> Fitted:
    """The tree that boosting starts from."""
    return Fitted(set_up(trial, options)(0, 0.0, 1.0).rule())


METHOD = Method(TreeOptions, fit)
