"""Stored trees, and predicting from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.trees.growing import LEAF, TreeArrays
from rxrule.kernels.trees.predicting import add_trees, make_router, select, walk_trees
from rxrule.rules.rule import Rule

# Patients are predicted in blocks that stay in the processor's cache.
BLOCK = 2048
THINNED_TREES = 8
# Too few to gain from going down a tree in groups.
FEW_PATIENTS = 16


@dataclass(frozen=True)
class Forest(Rule):
    """A weighted sum of trees, at 16 bytes a node. Nodes go level by level, so no pointer needs to be stored."""

    kind = "forest"

    # -1 for a leaf, or arm × (markers + 1) + marker, where the last "marker" is the arm's indicator.
    split: Ints
    # A leaf's value or a split's cut. Values below the cut go to the first child.
    number: Floats
    # Where each tree starts, and the last one ends.
    starts: Ints
    share: Floats
    # Where each marker's product with an arm's indicator puts the other arms.
    zero: Floats
    arms: int
    binary: bool

    @cached_property
    def _store(self) -> TreeArrays:
        """Counting from a tree's root at 0, the children of its k-th split are nodes 2k - 1 and 2k."""
        is_split, roots = self.split != LEAF, self.starts[:-1]
        before = np.cumsum(is_split) - is_split
        child = 2 * before + np.repeat(roots + 1 - 2 * before[roots], np.diff(self.starts))
        return TreeArrays(self.split, self.number, child, self.starts)

    def predict(self, markers: Floats) -> Floats:
        require(markers.shape[1] == len(self.zero), "the trees were grown on a different number of markers")
        predicted = np.zeros((len(markers), self.arms))
        if len(markers) <= FEW_PATIENTS:
            walk_trees(*self._store, self.share, np.ascontiguousarray(markers), self.zero, predicted)
        else:
            router = make_router(min(len(markers), BLOCK))
            for start in range(0, len(markers), BLOCK):
                values = np.array(markers[start : start + BLOCK].T, float, order="C")
                total = np.zeros((self.arms, values.shape[1]))
                add_trees(self._store, 0, self.share, values, self.zero, router, total)
                predicted[start : start + BLOCK] = total.T
        return predicted.clip(0.0, 1.0) if self.binary else predicted

    def reads(self, columns: int) -> Bools:
        return np.isin(np.arange(columns), self.split[self.split != LEAF] % (columns + 1))

    def check(self, columns: int, arms: int) -> None:
        floats = (self.number, self.share, self.zero)
        for arrays, dtype in (((self.split, self.starts), np.int64), (floats, np.float64)):
            for array in arrays:
                require(isinstance(array, np.ndarray) and array.dtype == dtype, "a tree array has the wrong type")
                require(array.ndim == 1 and np.isfinite(array).all(), "a tree array is not a list of finite numbers")
        require(isinstance(self.binary, bool) and type(self.arms) is int, "a tree setting has the wrong type")
        require(len(self.zero) == columns and self.arms == arms, "the trees do not fit the markers and arms")
        nodes, starts = len(self.split), self.starts
        require(len(self.number) == nodes and len(starts) == len(self.share) + 1 > 1, "tree arrays differ in length")
        in_order = starts[0] == 0 and starts[-1] == nodes and (starts[1:] > starts[:-1]).all()
        require(in_order, "the trees do not lie end to end")
        require(((self.split >= LEAF) & (self.split < arms * (columns + 1))).all(), "a split names no marker")
        is_split, sizes = self.split != LEAF, np.diff(starts)
        splits = np.add.reduceat(is_split.astype(np.int64), starts[:-1])
        require((sizes == 2 * splits + 1).all(), "a split does not have two children")
        require((self._store.child > np.arange(nodes))[is_split].all(), "a split comes after its children")
        with np.errstate(over="ignore", invalid="ignore"):
            largest_sum = np.abs(self.share).sum() * np.abs(self.number[~is_split]).max()
        require(largest_sum < 1e100, "the trees' values are too large")

    def thinned(self) -> Self:
        """A handful of trees, evenly spaced through the run by their shares."""
        if len(self.share) <= THINNED_TREES:
            return self
        cumulative = np.cumsum(self.share)
        step = cumulative[-1] / THINNED_TREES
        slots, counts = np.unique(
            np.searchsorted(cumulative, (np.arange(THINNED_TREES) + 0.5) * step), return_counts=True
        )
        split, number, starts = select(self._store, slots)
        return replace(self, split=split, number=number, starts=starts, share=counts * step)


@dataclass(frozen=True)
class ArmVotes(Rule):
    """For each arm, trees whose votes sum to F. The chance of the good outcome is 1 / (1 + exp(-2F))."""

    kind = "arm_votes"

    votes: tuple[Forest, ...]

    def predict(self, markers: Floats) -> Floats:
        return 0.5 + 0.5 * np.tanh(np.hstack([forest.predict(markers) for forest in self.votes]))

    def reads(self, columns: int) -> Bools:
        return np.asarray(np.any([forest.reads(columns) for forest in self.votes], axis=0))

    def check(self, columns: int, arms: int) -> None:
        require(isinstance(self.votes, tuple) and len(self.votes) == arms, "there is not one set of trees an arm")
        for forest in self.votes:
            require(isinstance(forest, Forest), "an arm's votes are not trees")
            forest.check(columns, 1)
