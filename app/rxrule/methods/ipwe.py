"""The linear rule with the best inverse-probability-weighted value: Kang, Janes and Huang (2014), equation 2."""

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.value_search import SearchOptions, maximise_value


class IpweOptions(SearchOptions):
    centre: bool = Field(
        True,
        description="Weight each outcome's distance from the mean. False weights the bad events, or the outcome "
        "itself, as the paper's equation is printed: the same target with more noise.",
    )


def fit(trial: Trial, options: IpweOptions, seed: int) -> Fitted:
    if options.centre:
        baseline = float(np.average(trial.outcome, weights=trial.weight))
    else:
        baseline = 1.0 if trial.link.logistic else -trial.origin / trial.unit
    return maximise_value(trial, options, seed, lambda expected: np.full_like(expected, baseline))


METHOD = Method(IpweOptions, fit, many_arms=False)
