"""`rxrule compile`: fill the cache of compiled kernels."""

import argparse

lazy from rxrule.service.logs import configure_logs
lazy from rxrule.service.warm_up import warm_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> None:
    configure_logs("info", "text")
    warm_up()
