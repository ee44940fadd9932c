"""The linear rule with the best augmented inverse-probability-weighted estimate of its value.

Zhang et al. (2012), as equation 3 of Kang, Janes and Huang (2014) gives it. Among the rules d(Y) = 1{η₀ + Yη > 0}, it
maximises

    AIPWE(η) = mean of  m(Y) + C (U - m(Y)) / π,

where U is the outcome, turned so that more is better; C is 1 if the patient's arm is d(Y), and otherwise 0; π is the
probability of the arm that they had; and m(Y) is the outcome that the regression of `logistic_mle` expects under d(Y).
The estimate is consistent if either π or m is right.

Departures: with too many markers for maximum likelihood, m is a ridge regression. The search is by exact sweeps along
lines, where the paper used a genetic algorithm.
"""

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.value_search import SEARCH, ZHANG, SearchOptions, maximise_value


def fit(trial: Trial, options: SearchOptions, seed: int) -> Fitted:
    return maximise_value(trial, options, seed, lambda expected: expected)


METHOD = Method(
    SearchOptions,
    fit,
    many_arms=False,
    gives_benefit=False,
    fitted_by=SEARCH.format("augmented inverse-probability-weighted"),
    references=(KANG, ZHANG),
)
