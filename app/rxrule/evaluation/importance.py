"""Which markers tell who benefits: how much worse held-out patients are ranked once a marker is shuffled."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort
from rxrule.evaluation.cross_fit import Refit, standing
from rxrule.evaluation.estimates import Estimate, Result, interval_around, ranking_error
from rxrule.evaluation.ranking import qini_weights
from rxrule.kernels.arrays import Floats, Ints

REPEATS = 2
MOST_MARKERS = 30
MOST_PATIENTS = 5000
CELLS_AT_ONCE = 1_000_000


class Importance(Result):
    marker: str
    importance: Estimate = Field(
        description="The fall in the Qini coefficient; about 0 for a purely prognostic marker."
    )


class Shuffling:
    """Gathers the patients' terms fold by fold, so that no refit has to be kept."""

    def __init__(self, cohort: Cohort, markers: Floats, utility: Floats, seed: int):
        self.cohort, self.seed = cohort, seed
        self.candidates = _candidates(cohort.design.layout.source, markers, utility)
        self.patients = np.sort(np.random.default_rng([seed, 2]).permutation(cohort.size)[:MOST_PATIENTS])
        self.terms = np.zeros((len(self.candidates), REPEATS, len(self.patients)))

    def add(self, refit: Refit, scores: Floats) -> None:
        if refit.repeat >= REPEATS:
            return
        rows, in_fold, places = np.intersect1d(refit.held_out, self.patients, assume_unique=True, return_indices=True)
        if not len(rows):
            return
        observed = scores[in_fold, 1:] - scores[in_fold, :1]
        sampling = self.cohort.sampling.take(rows)
        observed -= sampling.mean(observed.T)
        values, layout = self.cohort.values[rows], self.cohort.design.layout
        rng = np.random.default_rng([self.seed, 3, refit.repeat, rows[0]])

        def benefits(shuffled: Sequence[int | None]) -> Floats:
            """Variants by patients by arms. In each, one marker is shuffled, or none."""
            variants = np.repeat(values[None], len(shuffled), axis=0)
            for variant, marker in zip(variants, shuffled, strict=True):
                if marker is not None:
                    variant[:, marker] = rng.permutation(values[:, marker])
            predicted = refit.rule.predict(layout.encode(variants.reshape(-1, values.shape[1]), refit.scaling))
            return (predicted[:, 1:] - predicted[:, :1]).reshape(len(variants), len(rows), -1)

        batches = batched([None, *self.candidates], max(CELLS_AT_ONCE // values.size, 1), strict=False)
        benefit = np.concatenate([benefits(batch) for batch in batches])
        # As if each variant's arms were further arms, beside one control.
        side_by_side = np.column_stack([np.zeros(len(rows)), *benefit])
        weights = qini_weights(*standing(side_by_side, sampling.weight)).reshape(len(rows), len(benefit), -1)
        terms = (weights * observed[:, None]).mean(axis=2).T
        self.terms[:, refit.repeat, places] = terms[0] - terms[1:]

    def result(self, names: list[str]) -> list[Importance]:
        sampling, found = self.cohort.sampling.take(self.patients), []
        for marker, terms in zip(self.candidates, self.terms * self.cohort.design.scale.unit, strict=True):
            error = ranking_error(terms, sampling, refitted=True)
            found.append(Importance(marker=names[marker], importance=interval_around(terms, sampling, error)))
        return sorted(found, key=lambda row: -row.importance.estimate)


def _candidates(source: Ints, markers: Floats, utility: Floats) -> list[int]:
    """All the markers or, where there are many, those that the final rule's benefit follows most closely."""
    simple = markers[:MOST_PATIENTS, : len(source)]
    benefit = utility[:MOST_PATIENTS, 1:] - utility[:MOST_PATIENTS, :1]
    benefit = benefit - benefit.mean(axis=0)
    closeness = ((benefit.T @ simple) ** 2 + (benefit.T @ np.abs(simple)) ** 2).sum(axis=0)
    return sorted(np.argsort(-np.bincount(source, closeness), kind="stable")[:MOST_MARKERS].tolist())
