"""A stored rule applied to raw marker values that have been checked already. It is not part of the public interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rxrule.cohort.encoding import Layout, Scaling
from rxrule.decision.decision import Decision, choose
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.encoding import GAP, VALUE
from rxrule.rules.rule import Rule
from rxrule.trial.markers import CategoricalMarker, Marker


@dataclass(frozen=True)
class Predictor:
    """`values` are patients by markers, with a category's index and NaN for a gap."""

    layout: Layout
    scaling: Scaling
    rule: Rule
    decision: Decision
    # Columns that flag a gap but were fitted to too few patients, as format 1 allowed. They are read as "known".
    muted_flags: Ints
    # The number of levels of each category, by its place, for which the rule does not use the fact of a gap.
    levels: Mapping[int, int]

    def encode(self, values: Floats) -> Floats:
        markers = self.layout.encode(values, self.scaling)
        if len(muted := self.muted_flags):
            markers[:, muted] = -self.scaling.centre[muted] / self.scaling.scale[muted]
        return markers

    def utilities_expected(self, values: Floats) -> Floats:
        """Patients by arms, in the units of `Trial.outcome`: for a bad event, that is 1 - risk."""
        return self.within_known_levels(values, self.rule.predict(self.encode(values)))

    def risk_of_harm(self, values: Floats, markers: Floats) -> Floats | None:
        """Patients by arms, if the decision weighs a harm. `markers` are the `values` encoded."""
        if (harm := self.decision.harm) is None:
            return None
        return 1 - self.within_known_levels(values, harm.predict(markers), harm)

    def net(self, values: Floats) -> Floats:
        """As `Decision.net`."""
        risk = None if self.decision.harm is None else self.risk_of_harm(values, self.encode(values))
        return self.decision.net(self.rule, self.utilities_expected(values), risk)

    def within_known_levels(self, values: Floats, predicted: Floats, rule: Rule | None = None) -> Floats:
        """Keep the prediction, of the outcome's rule or of another, for an unknown category between its levels'.

        Its gap is filled with each level's share, which a tree or a step can take for a level of its own.
        """
        for place, count in self.levels.items():
            if len(rows := np.flatnonzero(np.isnan(values[:, place]))):
                known, low, high = values[rows], np.array(np.inf), np.array(-np.inf)
                for known[:, place] in range(count):
                    one = (rule or self.rule).predict(self.encode(known))
                    low, high = np.minimum(low, one), np.maximum(high, one)
                predicted[rows] = predicted[rows].clip(low, high)
        return predicted

    def choose(self, values: Floats) -> Ints:
        """The rule's own choice of arm for each patient, counting from control at 0."""
        return choose(self.decision.within_budget(self.net(values)))

    def typical_values(self, markers: Sequence[Marker]) -> Floats:
        """Each number's mean in the trial, and each category's commonest level."""
        # A first level with no column of its own is the commonest unless the second has over half of the patients.
        typical = np.zeros(len(markers))
        largest = [
            0.5 if isinstance(marker, CategoricalMarker) and len(marker.levels) == 2 else 0.0 for marker in markers
        ]
        for place, shows, mean in zip(self.layout.source, self.layout.shows, self.scaling.centre, strict=False):
            if shows == VALUE:
                typical[place] = mean
            elif shows != GAP and mean > largest[place]:
                typical[place], largest[place] = shows, mean
        return typical
