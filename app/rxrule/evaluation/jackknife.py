"""The uncertainty of one patient's benefit and outcomes, from how much they vary between the cross-fit's refits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from rxrule.cohort.encoding import Scaling
from rxrule.cohort.stored import Stored, require
from rxrule.evaluation.cross_fit import Refit
from rxrule.kernels.arrays import Floats
from rxrule.kernels.patients import jackknife_spread
from rxrule.rules.linear import LinearRule
from rxrule.rules.rule import Rule, Uncertainty

PATIENTS_AT_ONCE = 4096


@dataclass(frozen=True)
class Jackknife(Stored):
    kind = "jackknife"

    # Thinned refits, repeat by repeat.
    rules: tuple[Rule, ...]
    folds: int
    # Refits by columns: each refit's own columns are `markers * stretch + shift`.
    stretch: Floats
    shift: Floats

    def uncertainty(self, markers: Floats, expected: Floats, link: int) -> Uncertainty:
        """Around the final rule's `expected` outcomes. `link` is the outcome's `Link.code`."""
        if len(markers) > PATIENTS_AT_ONCE:
            parts = [slice(start, start + PATIENTS_AT_ONCE) for start in range(0, len(markers), PATIENTS_AT_ONCE)]
            found = [self.uncertainty(markers[part], expected[part], link) for part in parts]
            return Uncertainty(*map(np.concatenate, zip(*found, strict=True)))
        if self._side_by_side is not None:
            refitted = self._side_by_side.predict(markers)
        else:
            moves = zip(self.rules, self.stretch, self.shift, strict=True)
            refitted = np.hstack([rule.predict(markers * stretch + shift) for rule, stretch, shift in moves])
        refitted = refitted.reshape(len(markers), len(self.rules) // self.folds, self.folds, -1)
        return Uncertainty(*jackknife_spread(refitted, expected, self._multiplier, link))

    def check(self, columns: int, arms: int) -> None:
        require(self.folds > 1 and self.rules and len(self.rules) % self.folds == 0, "the refits do not fill the folds")
        require(self.stretch.shape == self.shift.shape == (len(self.rules), columns), "a refit's scaling is wrong")
        for rule in self.rules:
            rule.check(columns, arms)

    @cached_property
    def _multiplier(self) -> float:
        repeats = len(self.rules) // self.folds
        return float(stdtrit(repeats * (self.folds - 1), 0.975) * np.sqrt((self.folds - 1) / self.folds / repeats))

    @cached_property
    def _side_by_side(self) -> LinearRule | None:
        """Linear refits as one rule with many arms, which costs one matrix product."""
        linear = [rule for rule in self.rules if isinstance(rule, LinearRule) and len(rule.share) == 1]
        if len(linear) < len(self.rules):
            return None
        coefficients = np.concatenate([rule.coefficients for rule in linear])
        coefficients[:, :, 0] += (coefficients[:, :, 1:] * self.shift[:, None]).sum(axis=2)
        coefficients[:, :, 1:] *= self.stretch[:, None]
        return replace(linear[0], coefficients=coefficients.reshape(1, -1, coefficients.shape[2]), share=np.ones(1))


def jackknife_of(refits: Sequence[Refit], final: Scaling) -> Jackknife:
    refits = sorted(refits, key=lambda refit: (refit.repeat, refit.held_out[0]))
    centre, scale = (np.array([getattr(refit.scaling, part) for refit in refits]) for part in ("centre", "scale"))
    folds = sum(refit.repeat == 0 for refit in refits)
    return Jackknife(tuple(refit.rule for refit in refits), folds, final.scale / scale, (final.centre - centre) / scale)
