"""Boosting with a tree as the working model: Kang, Janes and Huang (2014), section 2.3."""

from rxrule.methods.boosting import BoostingOptions, fit_boosting
from rxrule.methods.method import Fitted, Method
from rxrule.methods.tree_options import TreeOptions, set_up
from rxrule.trial.trial import Trial


class TreeBoostingOptions(TreeOptions, BoostingOptions):
    pass


def fit(trial: Trial, options: TreeBoostingOptions, seed: int) -> Fitted:
    return fit_boosting(trial, options, seed, lambda part: set_up(part, options))


METHOD = Method(TreeBoostingOptions, fit)
