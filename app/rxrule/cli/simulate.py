"""`rxrule simulate`: run the study and print it beside the published tables."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

lazy import pandas as pd
lazy from tqdm import tqdm

from rxrule.errors import InputError
lazy from rxrule.methods.registry import METHODS
lazy from rxrule.simulation.published import BEST_THETA, METHOD_ORDER, TABLES
lazy from rxrule.simulation.scenarios import SCENARIOS
lazy from rxrule.simulation.study import run_study


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--methods", nargs="+", choices=METHODS, default=METHOD_ORDER, help="default: the paper's seven")
    add("--sizes", nargs="+", type=_at_least(50), default=[500], metavar="N", help="patients a trial (default: 500)")
    add("--scenarios", nargs="+", type=int, choices=SCENARIOS, default=list(SCENARIOS), help="default: all")
    add("--replicates", type=_at_least(2), default=100, help="trials for each size and scenario (default: 100)")
    add("--options", type=json.loads, default={}, metavar="JSON", help='such as {"tree": {"literal": true}}')
    add("--seed", type=_at_least(0), default=0)
    add("--threads", type=_at_least(1), help="default: every core")
    add("--csv", type=Path, metavar="FILE", help="also write each trial's figures")


def run(arguments: argparse.Namespace) -> None:
    if not isinstance(arguments.options, dict) or not set(arguments.options) <= set(arguments.methods):
        raise InputError("--options must be a JSON object whose keys are among --methods.")
    if arguments.csv:
        # Now, so that a bad path is not found out after the study has run.
        try:
            arguments.csv.open("a").close()
        except OSError as error:
            raise InputError(f"--csv cannot be written: {error.strerror}.") from None
    methods = {name: arguments.options.get(name, {}) for name in arguments.methods}
    sizes, scenarios = sorted(set(arguments.sizes)), sorted(set(arguments.scenarios))
    plan = {"replicates": arguments.replicates, "seed": arguments.seed, "threads": arguments.threads}
    trials = run_study(methods, sizes=sizes, scenarios=scenarios, **plan)
    bar = tqdm(trials, total=len(sizes) * len(scenarios) * arguments.replicates, unit="trial", file=sys.stderr)
    scores = pd.DataFrame([score for trial in bar for score in trial])
    if arguments.csv:
        scores.to_csv(arguments.csv, index=False)
    for size in sizes:
        print("\n".join(_table(scores[scores["size"] == size], size, list(methods))), end="\n\n")


def _table(scores: pd.DataFrame, size: int, methods: Sequence[str]) -> Iterator[str]:
    """The lines of a Markdown table for one size of trial."""
    replicates = len(scores) // scores["scenario"].nunique() // len(methods)
    yield f"n = {size}, {replicates} replicates. Published values are in brackets.\n"
    yield "| scenario | | " + " | ".join(methods) + " |"
    yield "| --- " * (len(methods) + 2) + "|"
    for scenario in scores["scenario"].unique().tolist():
        cells = [_cells(scores[scores["scenario"].eq(scenario) & scores["method"].eq(name)]) for name in methods]
        for row, figure in enumerate(("θ", "SD", "shortfall", "MCR")):
            yield f"| {'' if row else scenario} | {figure} | " + " | ".join(column[row] for column in cells) + " |"
    means = scores.groupby("method")["shortfall"].mean()
    yield "| all | shortfall | " + " | ".join(f"{means[name]:.4f}" for name in methods) + " |"


def _cells(scores: pd.DataFrame) -> list[str]:
    size, scenario, method = scores.iloc[0][["size", "scenario", "method"]]
    # The shortfall's spread is θ's without the test points' own noise.
    ours = (
        scores["theta"].mean(),
        scores["shortfall"].std(),
        scores["shortfall"].mean(),
        scores["misclassified"].mean(),
    )
    if (size, scenario) not in TABLES or method not in METHOD_ORDER:
        return [f"{figure:.4f}" for figure in ours]
    theta, spread, misclassified = (row[METHOD_ORDER.index(method)] for row in TABLES[size, scenario])
    published = (theta, spread, BEST_THETA[scenario] - theta, misclassified)
    return [f"{figure:.4f} ({theirs:.4f})" for figure, theirs in zip(ours, published, strict=True)]
