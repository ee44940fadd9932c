"""The linear rule with the best inverse-probability-weighted estimate of its value.

Zhang et al. (2012), as equation 2 of Kang, Janes and Huang (2014) gives it. Among the rules d(Y) = 1{η₀ + Yη > 0}, it
maximises

    IPWE(η) = b + mean of  C (U - b) / π,

where U is the outcome, turned so that more is better; C is 1 if the patient's arm is d(Y), and otherwise 0; and π is
the probability of the arm that they had.

Departures: b is the mean outcome, which lowers the variance. With `centre` false it is the paper's: no event, or 0.
The search is by exact sweeps along lines, where the paper used a genetic algorithm.
"""

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.value_search import SEARCH, ZHANG, SearchOptions, maximise_value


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
        # No bad event; or where outcomes have no best, the 0 of the data's own units.
        baseline = -trial.origin / trial.unit if trial.link.best_outcome is None else trial.link.best_outcome
    return maximise_value(trial, options, seed, lambda expected: np.full_like(expected, baseline))


METHOD = Method(
    IpweOptions,
    fit,
    many_arms=False,
    gives_benefit=False,
    fitted_by=SEARCH.format("inverse-probability-weighted"),
    references=(KANG, ZHANG),
)
