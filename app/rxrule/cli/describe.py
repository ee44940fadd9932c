"""`rxrule describe`: a file's columns, to write a spec from; or what a saved model found, and what it asks for."""

import argparse
from collections.abc import Iterable
from pathlib import Path

lazy from pydantic_core import to_json

from rxrule.cli import flags
from rxrule.cli.files import open_model
from rxrule.cli.summary import aligned, print_summary, print_warnings
lazy from rxrule.trial.cells import quoted
lazy from rxrule.trial.columns import Column, describe_columns
lazy from rxrule.trial.files import load_table
lazy from rxrule.trial.notes import notes_of
lazy from rxrule.trial.rows import empty_rows

DISGUISED = "So as to show no one patient's value, ranges are rounded outwards and rare categories are not named."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a trial, or a model whose name ends in .rxrule")
    parser.add_argument("--json", action="store_true", help="print JSON")
    flags.add_file_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    (_describe_model if arguments.file.suffix.lower() == ".rxrule" else _describe_table)(arguments)


def _describe_table(arguments: argparse.Namespace) -> None:
    table = load_table(arguments.file, **flags.file_options(arguments))
    columns, size, warnings = describe_columns(table), len(table) - len(empty_rows(table)), notes_of(table).warnings
    if arguments.json:
        print(to_json({"rows": size, "columns": columns, "warnings": warnings}, indent=2).decode())
        return
    rows = [[column.name, column.type, f"{column.missing:,}", _contents(column)] for column in columns]
    print(f"{size:,} rows, {len(columns):,} columns\n")
    print(*aligned([["column", "type", "missing", "values"]], rows), sep="\n")
    print(f"\n{DISGUISED}", flush=True)
    print_warnings(warnings, arguments.parser)


def _describe_model(arguments: argparse.Namespace) -> None:
    card = open_model(arguments.file).card
    if arguments.json:
        print(card.model_dump_json(indent=2))
        return
    rows = [
        [marker.name, quoted(marker.levels) if marker.type == "categorical" else _range(marker.range)]
        for marker in card.markers
    ]
    print(*aligned([["marker", "values in the trial, rounded outwards"]], rows), "", sep="\n")
    print_summary(card, arguments.parser)


def _contents(column: Column) -> str:
    if column.codes:
        values = quoted(f"{code} = {words}" for code, words in column.codes.items())
    elif column.levels:
        values = ", ".join(column.levels) if column.type == "numeric" else quoted(column.levels)
    else:
        values = _range(column.range) if column.range else ""
    rare = f"{column.rare_levels} rare, not shown" if column.rare_levels else ""
    return "; ".join(filter(None, [column.label, values, rare, column.problem]))


def _range(ends: Iterable[float]) -> str:
    return " to ".join(f"{end:g}" for end in ends)
