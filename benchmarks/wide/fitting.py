"""Reading files and fitting. Each section gives rows of (what, patients, markers, Python's cost, HTTP's cost)."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import rxrule
from benchmarks.wide.inputs import FORMATS, SHAPES
from benchmarks.wide.measure import AN_HOUR, Cost, in_python
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.methods.registry import METHODS
from rxrule.simulation.any_size import DESIGNS, draw, spec
from rxrule.trial.files import load_table

# Writing a larger workbook takes minutes.
MOST_WORKBOOK_CELLS = 1_500_000
MILLION, LARGEST = 1_000_000, ("logistic_boosting", "auto")


def _fits(run, shapes, cases, most_seconds=None):
    """Python fits a DataFrame, and HTTP a stored Parquet file."""
    for shape in shapes:
        wanted = {what: fields for what, fields in cases.items() if run.wants(what, *shape)}
        if not wanted:
            continue
        trial = draw(*shape)
        dataset = run.server and run.server.upload(FORMATS["parquet"](trial))
        for what, fields in wanted.items():
            whole = spec(trial, **fields)
            python = in_python(partial(rxrule.fit, trial, **whole), most_seconds or run.most_seconds)
            served = run.server and isinstance(python, Cost)
            yield what, *shape, python, run.server.cost(partial(run.server.fit, dataset, whole)) if served else ""


def methods(run):
    every = [*METHODS, *DIAGNOSTIC_METHODS]
    return _fits(run, SHAPES, {method: {"method": method, "evaluation": "none"} for method in every})


def outcomes(run):
    """With the default evaluation, of the quickest method, so that the cost is the outcome type's."""
    return _fits(run, SHAPES, {design: {"method": "logistic_mle", "design": design} for design in DESIGNS})


def evaluations(run):
    cross_fits = {f"{method}, cross_fit": {"method": method} for method in [*METHODS, *DIAGNOSTIC_METHODS]}
    yield from _fits(run, [(300, 3), (300, 30), (300, 2000), (5000, 3)], cross_fits)
    resampling = {
        f"logistic_mle, {evaluation}": {"method": "logistic_mle", "evaluation": evaluation}
        for evaluation in ("bootstrap", "double_bootstrap")
    }
    yield from _fits(run, [(300, 3), (5000, 3)], resampling)


def growth(run):
    cases = {method: {"method": method, "evaluation": "none"} for method in LARGEST}
    return _fits(run, [(10_000, 10), (100_000, 10), (MILLION, 10)], cases, AN_HOUR)


def million(run):
    """With the default evaluation."""
    return _fits(run, [(MILLION, 10)], {method: {"method": method} for method in LARGEST}, AN_HOUR)


def files(run):
    """Python reads the file. HTTP also describes its columns and stores it."""
    for shape, (kind, write) in product(SHAPES, FORMATS.items()):
        if run.wants(kind, *shape) and not (kind == "xlsx" and shape[0] * shape[1] > MOST_WORKBOOK_CELLS):
            content = write(draw(*shape))
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_bytes(content)
                python = in_python(partial(load_table, file.name), run.most_seconds)
            yield kind, *shape, python, run.server.cost(partial(run.server.upload, content)) if run.server else ""
