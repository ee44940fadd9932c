"""`rxrule fit`: from a trial's file to a model and its report, with no server."""

import argparse
import sys
from pathlib import Path

from rxrule.cli import flags
from rxrule.cli.files import check_outputs, writing
from rxrule.cli.summary import print_summary
lazy from rxrule.interface import fit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE] [--spec TOML] [--FIELD VALUE ...] [--out FILE] [--report FILE] [--json]"
    flags.add_spec_flags(parser, required=True)
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the model")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write the report, as HTML")
    parser.add_argument("--json", action="store_true", help="print the model's whole card, as JSON")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")


def run(arguments: argparse.Namespace) -> None:
    data, spec = flags.read_spec(arguments)
    check_outputs({"out": arguments.out, "report": arguments.report}, data, arguments.spec)
    model = fit(data, threads=arguments.threads, progress=sys.stderr.isatty(), **spec)
    for path, write in ((arguments.out, model.save), (arguments.report, model.report)):
        if path:
            with writing(path):
                write(path)
    if arguments.json:
        print(model.card.model_dump_json(indent=2))
    else:
        print_summary(model.card, arguments.parser)
