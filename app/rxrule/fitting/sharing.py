"""A long evaluation as chunks that any process may run, with the numbers that one process would give.

The bootstrap's chunks come first. Then, if the cross-fit is long, come its repeats, one or more to a chunk.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rxrule.diagnostic.analysis import DiagnosticAnalysis
from rxrule.diagnostic.model import StoredScore
from rxrule.evaluation.cross_fit import FOLDS, JudgedFold, Progress, folds_of, judge_fold
from rxrule.evaluation.one_fit import small_folds
from rxrule.fitting.analysis import Analysis
from rxrule.fitting.cost import refit_seconds
from rxrule.kernels.threads import in_threads, numerical_work
from rxrule.model.archive import Archive, write_archive
from rxrule.model.model import StoredModel

# Each chunk reads the trial again, so it should have about this much work at least.
CHUNK_SECONDS = 5


def count_chunks(analysis: Analysis | DiagnosticAnalysis) -> int:
    return analysis.chunks + (len(_repeats_by_chunk(analysis)) if isinstance(analysis, Analysis) else 0)


def run_chunk(analysis: Analysis, number: int, progress: Progress, threads: int) -> bytes:
    if number < analysis.chunks:
        return analysis.run_chunk(number)
    cohort, repeats = analysis.cohort, _repeats_by_chunk(analysis)[number - analysis.chunks]
    folds = folds_of(cohort, analysis.repeats, analysis.card.spec.seed)
    places = [place for place, (repeat, _, _) in enumerate(folds) if repeat in repeats]
    judged: dict[str, JudgedFold] = {}
    with numerical_work(threads):
        answers = in_threads(
            lambda place: judge_fold(cohort, analysis.learner, folds[place]), places, cells=cohort.values.size
        )
        for place, answer in zip(places, answers, strict=True):
            judged[str(place)] = answer
            progress(len(judged) / len(places))
    return write_archive({}, judged)


def finish(
    analysis: Analysis | DiagnosticAnalysis, chunks: Sequence[bytes], progress: Progress, threads: int
) -> StoredModel | StoredScore:
    """Fit the model and gather its evaluation. With no `chunks`, all the work is done here."""
    if isinstance(analysis, Analysis) and chunks[analysis.chunks :]:
        archives = [Archive(chunk, math.inf) for chunk in chunks[analysis.chunks :]]
        holder = {int(place): archive for archive in archives for place in archive.header["parts"]}
        # Unpacked one at a time, since hundreds of forests would fill the memory.
        analysis = replace(analysis, judged=lambda place: holder[place].part(str(place), JudgedFold))
    return analysis.finish(chunks[: analysis.chunks] or None, progress, threads)


def _repeats_by_chunk(analysis: Analysis) -> list[list[int]]:
    """None where the cross-fit is short, or needs no refits. It depends on the trial and the spec alone."""
    spec, cohort, repeats = analysis.card.spec, analysis.cohort, analysis.repeats
    if spec.evaluation == "none" or (analysis.method.fit_final and small_folds(cohort, repeats, spec.seed)):
        return []
    seconds = FOLDS * repeats * refit_seconds(spec, analysis.options, cohort.size, len(analysis.card.markers))
    count = min(repeats, int(seconds / CHUNK_SECONDS))
    return [part.tolist() for part in np.array_split(np.arange(repeats), count)] if count > 1 else []
