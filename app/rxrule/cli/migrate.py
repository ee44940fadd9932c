"""`rxrule migrate`: bring the database up to date."""

import argparse

from rxrule.cli import startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> None:
    _, engine = startup.configure()
    startup.migrate_or_exit(engine)
