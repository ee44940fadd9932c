"""From a rule's predictions to arms. The fit, every fold, the bootstrap, validation and serving all come here."""

from dataclasses import dataclass

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import best_arms, net_of_cost
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class Decision:
    # What each arm must beat control by, as `Trial.cost`.
    cost: Floats

    def utility(self, rule: Rule, predicted: Floats) -> Floats:
        """Patients by arms: the rule's `predicted` outcomes, less each arm's cost."""
        # A rule that gives only a score has already learned the cost from the trial's utilities.
        return net_of_cost(np.ascontiguousarray(predicted), self.cost) if rule.gives_outcomes else predicted


def choose(utility: Floats) -> Ints:
    """The arm with the highest utility, along the last axis: φ(Y) in Kang et al. (2014). A tie goes to control."""
    by_patient = np.require(utility.reshape(-1, utility.shape[-1]), float, ["C", "W"])
    return best_arms(by_patient)[0].reshape(utility.shape[:-1])
