"""The linear rule with the best augmented inverse-probability-weighted value: Kang, Janes and Huang (2014), eq. 3."""

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.value_search import SearchOptions, maximise_value


def fit(trial: Trial, options: SearchOptions, seed: int) -> Fitted:
    return maximise_value(trial, options, seed, lambda expected: expected)


METHOD = Method(SearchOptions, fit, many_arms=False)
