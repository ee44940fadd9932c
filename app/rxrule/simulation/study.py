"""The paper's simulation study: fit each method to simulated trials, and judge its rule against the truth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from rxrule.kernels.threads import in_threads
from rxrule.simulation.fit import fit_rule
from rxrule.simulation.scenarios import SCENARIOS, spec_for

TEST_PATIENTS = 2048
# Table 1 leaves scenario 6's markers blank. Its published results are reproduced without Y3, and not with it.
LEFT_OUT = {6: ["Y3"]}


@dataclass(frozen=True)
class Score:
    """One method on one simulated trial."""

    size: int
    scenario: int
    method: str
    theta: float
    shortfall: float
    misclassified: float


def run_study(
    methods: Mapping[str, Mapping[str, Any]],
    *,
    sizes: Sequence[int],
    scenarios: Sequence[int],
    replicates: int,
    seed: int = 0,
    threads: int | None = None,
) -> Iterator[list[Score]]:
    """Yield each simulated trial's scores, one for each method. All methods see the same trials.

    Args:
        methods: Each method's name, and its options.
        sizes: The numbers of patients in a trial.
        scenarios: Which of the paper's scenarios, from 1 to 7.
        replicates: The trials for each size and scenario.
        seed: The same seed gives the same trials.
        threads: How many cores to use; all of them by default.
    """

    def replicate(place: tuple[int, int, int]) -> list[Score]:
        size, scenario, _ = place
        rng = np.random.default_rng([seed, *place])
        trial = SCENARIOS[scenario].draw(size, rng).drop(columns=LEFT_OUT.get(scenario, []))
        # Fresh test points each time, so that their error averages out too.
        test = SCENARIOS[scenario].test_set(TEST_PATIENTS, int(rng.integers(2**31)))
        scores = []
        for method, options in methods.items():
            model = fit_rule(
                trial, method=method, options=options, propensity=0.5, evaluation="none", **spec_for(trial)
            )
            treat = model.predictor.choose(test.markers[model.card.spec.markers].to_numpy())
            theta = test.theta(treat)
            scores.append(Score(size, scenario, method, theta, test.best_theta - theta, test.misclassified(treat)))
        return scores

    return in_threads(replicate, list(product(sizes, scenarios, range(replicates))), threads)
