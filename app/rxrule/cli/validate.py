"""`rxrule validate`: evaluate a saved rule, unchanged, on a second trial."""

import argparse
from pathlib import Path

from rxrule.cli import flags
from rxrule.cli.files import open_model
from rxrule.cli.summary import print_summary
from rxrule.errors import InputError
lazy from rxrule.interface import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [--spec TOML] [--FIELD VALUE ...] [--extrapolate] [--json]"
    parser.description = f"{parser.description} Give only the fields in which it is coded differently, and any --where."
    parser.add_argument("model", type=Path, metavar="MODEL", help="a saved model")
    flags.add_spec_flags(parser, required=False)
    parser.add_argument("--extrapolate", action="store_true", help="accept values far outside the first trial's range")
    parser.add_argument("--json", action="store_true", help="print the whole evaluation, as JSON")


def run(arguments: argparse.Namespace) -> None:
    data, changes = flags.read_spec(arguments)
    model = open_model(arguments.model)
    if not isinstance(model, Model):
        raise InputError(f'"{arguments.model}" is a diagnostic score. Only a treatment rule can be validated.')
    result = model.validate(data, extrapolate=arguments.extrapolate, **changes)
    if arguments.json:
        print(result.model_dump_json(indent=2))
    else:
        print("This is the second trial's evidence alone. The saved model, and what it recommends, are unchanged.\n")
        # The same rule with this trial's figures, so that it is described in the same words.
        print_summary(model.card.model_copy(update=dict(result)), arguments.parser)
