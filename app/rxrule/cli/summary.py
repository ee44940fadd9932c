"""A model's findings for a terminal, in the words and tables of its report."""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rxrule.cli.flags import with_flags
lazy from rxrule.report import text_tables, wording
lazy from rxrule.report.cells import Cell, Table
lazy from rxrule.report.contents import tables_by_name
lazy from rxrule.report.first_page import first_page

# The report's tables that are printed, by the start of their names.
SHOWN = ("effect", "subgroups", "gain", "harm", "budget", "accuracy")
WIDEST = 100


def print_summary(card: wording.AnyCard, parser: argparse.ArgumentParser) -> None:
    """The question, the effect, the verdict and the advice; and any warnings, on standard error."""
    assert card.evaluation is not None
    first = first_page(card)
    # The question shows at once an outcome, event or direction that was given wrongly.
    blocks = ["\n".join(map(_wrapped, [first.title, first.question, text_tables.flow(card)]))]
    for name, each in tables_by_name(card).items():
        if name.startswith(SHOWN):
            blocks.append("\n".join([each.title, *_lines(each.table), _wrapped(each.table.note)]))
    advice = [f"Verdict: {card.evaluation.verdict}", f"Advice:  {first.action}."]
    blocks.append("\n".join(map(_wrapped, [*advice, *first.reasons])))
    print(wording.printable("\n\n".join(blocks)), flush=True)
    print_warnings(card.warnings, parser)


def print_warnings(warnings: Iterable[str], parser: argparse.ArgumentParser) -> None:
    for warning in warnings:
        print(wording.printable(f"Warning: {with_flags(warning, parser)}"), file=sys.stderr)


def aligned(headings: Sequence[Sequence[str]], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A table's lines. Its headings may take several."""
    widths = [max(map(len, column)) for column in zip(*headings, *rows, strict=True)]
    for row in (*filter(any, headings), ["-" * width for width in widths], *rows):
        yield wording.printable("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def _lines(table: Table) -> Iterator[str]:
    def text(cell: Cell) -> str:
        return f"{cell.text} ({cell.aside})" if cell.aside else cell.text

    headings = [[cell.text for cell in table.headings], [cell.aside for cell in table.headings]]
    return aligned(headings, [["  " * row.indented + row.label, *map(text, row.cells)] for row in table.rows])


def _wrapped(text: str) -> str:
    return textwrap.fill(text, min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST), break_on_hyphens=False)
