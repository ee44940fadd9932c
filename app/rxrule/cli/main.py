"""The `rxrule` command. Its imports are lazy, so a subcommand loads only what it needs."""

import argparse
import gc
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version

lazy from pydantic import ValidationError
lazy from sqlalchemy import Engine
lazy from sqlalchemy.exc import DatabaseError

lazy from rxrule.cli import keys as key_command
lazy from rxrule.cli.serve import serve
lazy from rxrule.cli.simulate import add_arguments, run
lazy from rxrule.errors import InputError
lazy from rxrule.service.jobs import queue
lazy from rxrule.service.jobs.child import start_template
lazy from rxrule.service.jobs.worker import run_worker
lazy from rxrule.service.logs import configure_logs
lazy from rxrule.service.settings import Settings
lazy from rxrule.service.store.database import UNAVAILABLE, connect
lazy from rxrule.service.store.workers import new_worker_id
lazy from rxrule.service.warm_up import warm_up
lazy from rxrule.trial.limits import Limits


def _parser(command: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rxrule",
        description="Fit treatment rules to trial data, and serve recommendations.",
        epilog="RXRULE_DATABASE_URL names the database: sqlite:///rxrule.db unless it is set.",
    )
    parser.add_argument("--version", action="version", version=f"rxrule {version('rxrule')}")
    commands = parser.add_subparsers(dest="command", required=True)

    serve = commands.add_parser("serve", help="migrate the database, then run the API and local workers")
    serve.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--port", type=int, help="the port, or 0 for any free one (default: 8000)")
    serve.add_argument("--workers", type=int, help="how many local workers (default: one a core, at most 4)")
    serve.add_argument("--demo", action="store_true", help="fit a simulated trial and print calls to try")

    worker = commands.add_parser("worker", help="migrate the database, then run one worker")
    # How `serve` starts its own workers, naming each.
    worker.add_argument("--local", help=argparse.SUPPRESS)

    keys = commands.add_parser("keys", help="make, list and revoke API keys")
    actions = keys.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="make a key and print it, once")
    create.add_argument("name", help="who or what will use it")
    create.add_argument(
        "--role", choices=["recommend", "admin"], required=True, help="ask about patients only, or do everything"
    )
    actions.add_parser("list", help="show each key's id, role and name")
    actions.add_parser("revoke", help="end a key, in every API process").add_argument("id", help="as `list` shows it")

    commands.add_parser("migrate", help="bring the database up to date")
    commands.add_parser("compile", help="compile the numerical kernels now, so that the first start is quick")

    simulate = commands.add_parser("simulate", help="run the simulation study of Kang, Janes and Huang (2014)")
    if command == "simulate":
        add_arguments(simulate)
    return parser


def _check_limits() -> None:
    """At the start, since they are otherwise first read in the middle of a request."""
    try:
        Limits.from_environment()
    except ValueError as error:
        sys.exit(f"rxrule: bad setting: {error}")


def _migrate(engine: Engine) -> None:
    try:
        queue.migrate(engine)
    except (*UNAVAILABLE, DatabaseError, OSError) as error:
        sys.exit(f"rxrule: cannot use the database {engine.url}. Check RXRULE_DATABASE_URL.\n{error.args[-1]}")
    engine.dispose()


def _run_service(arguments: argparse.Namespace) -> None:
    # Until it is ready: a fifth of the start would go on searching the libraries for garbage.
    gc.disable()
    if arguments.command in ("serve", "worker"):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if arguments.command == "worker":
        # First, so that it warms during the imports below.
        start_template()

    flags = {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}
    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        sys.exit("\n".join(f"rxrule: bad setting {fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    if arguments.command in ("serve", "worker"):
        _check_limits()
    configure_logs(settings.log_level, settings.log_format)
    engine = connect(settings.database_url)
    if arguments.command == "serve":
        serve(settings, engine, _migrate, demo=arguments.demo)
    elif arguments.command == "worker":
        if not arguments.local:
            _migrate(engine)
        run_worker(settings, engine, arguments.local or new_worker_id(), local=bool(arguments.local))
    else:
        _migrate(engine)
    if arguments.command == "keys":
        key_command.run(engine, arguments)


def main(words: Sequence[str] | None = None) -> None:
    words = sys.argv[1:] if words is None else words
    arguments = _parser(words[0] if words else None).parse_args(words)
    try:
        if arguments.command == "simulate":
            run(arguments)
        elif arguments.command == "compile":
            configure_logs("info", "text")
            warm_up()
        else:
            _run_service(arguments)
    except InputError as error:
        sys.exit(f"rxrule: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
