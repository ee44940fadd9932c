"""The `rxrule` command: parse the words, and hand them to a subcommand.

A subcommand is a module with `add_arguments` and `run`. Its heavy imports are lazy, so that `--help` is instant.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from rxrule.cli import compile, describe, fit, keys, migrate, recommend, report, serve, simulate, validate, worker
from rxrule.cli.flags import with_flags
from rxrule.cli.startup import restart_for_forking
from rxrule.errors import InputError

_COMMANDS = frozendict(
    describe=(describe, "list a file's columns, or say what a saved model found and needs"),
    fit=(fit, "fit a rule to a trial's file, and say whether to believe it"),
    recommend=(recommend, "ask a saved model about patients"),
    report=(report, "write a saved model's report"),
    validate=(validate, "evaluate a saved model on a second trial"),
    serve=(serve, "migrate the database, then run the API and local workers"),
    worker=(worker, "migrate the database, then run one worker"),
    keys=(keys, "make, list and revoke API keys"),
    migrate=(migrate, "bring the database up to date"),
    compile=(compile, "compile the numerical kernels now, so that the first start is quick"),
    simulate=(simulate, "run the simulation study of Kang, Janes and Huang (2014)"),
)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="rxrule",
        description="Fit treatment rules to trial data, and serve recommendations.",
        epilog="RXRULE_DATABASE_URL names the service's database: sqlite:///rxrule.db unless it is set.",
    )
    parser.add_argument("--version", action="version", version=f"rxrule {version('rxrule')}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # Only for the chosen command, since listing an option's choices may import the numerical libraries.
        if name in words[:1]:
            module.add_arguments(command)
            command.set_defaults(parser=command)
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> None:
    """Run the command in `words`, or else the one that started this process."""
    arguments = _parse(sys.argv[1:] if words is None else words)
    module, _ = _COMMANDS[arguments.command]
    if words is None and module in (serve, worker):
        restart_for_forking()
    try:
        module.run(arguments)
    except InputError as error:
        sys.exit(f"rxrule: {with_flags(str(error), arguments.parser, error.field)}")
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
