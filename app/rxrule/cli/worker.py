"""`rxrule worker`: one process that takes fits from the queue."""

import argparse
import signal

from rxrule.cli import startup
lazy from rxrule.service.jobs.child import the_template
lazy from rxrule.service.jobs.worker import run_worker
lazy from rxrule.service.store.workers import new_worker_id


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # How `serve` starts its own workers, naming each and sharing its template with them.
    parser.add_argument("--local", help=argparse.SUPPRESS)
    parser.add_argument("--template", type=int, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> None:
    startup.exit_at_once_on(signal.SIGTERM, signal.SIGINT)
    # First, so that it warms while this process does its own imports.
    the_template(arguments.template).start()
    settings, engine = startup.configure()
    startup.check_limits()
    if not arguments.local:
        startup.migrate_or_exit(engine)
    run_worker(settings, engine, arguments.local or new_worker_id(), local=bool(arguments.local))
