"""`rxrule report`: a saved model's report, as one HTML file."""

import argparse
import sys
from pathlib import Path

from rxrule.cli.files import check_outputs, open_model, writing
from rxrule.errors import InputError
lazy from rxrule.report import render


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved model")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")


def run(arguments: argparse.Namespace) -> None:
    check_outputs({"out": arguments.out}, arguments.model)
    model = open_model(arguments.model)
    if arguments.out:
        with writing(arguments.out):
            model.report(arguments.out)
    elif sys.stdout.isatty():
        raise InputError("The report is HTML. Name a file for it with `out`; `rxrule describe` prints a summary.")
    else:
        sys.stdout.buffer.write(render(model.card).encode())
