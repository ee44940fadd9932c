"""`rxrule keys`: make, list and revoke API keys."""

import argparse
import sys
import time
from pathlib import Path

lazy import sqlalchemy as sa

from rxrule.cli import startup
from rxrule.errors import InputError
lazy from rxrule.service.errors import NotFoundError
lazy from rxrule.service.store import aliases, cds, keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="make a key and print it, once")
    create.add_argument("name", help="who or what will use it")
    create.add_argument(
        "--role", choices=["recommend", "admin"], required=True, help="ask about patients only, or do everything"
    )
    for option, what in (("--alias", "alias"), ("--service", "CDS Hooks service")):
        create.add_argument(option, action="append", default=[], help=f"limit it to this {what}; may be repeated")
    actions.add_parser("list", help="show each key's id, role, name and limits")
    actions.add_parser("revoke", help="end a key, in every API process").add_argument("id", help="as `list` shows it")


def run(arguments: argparse.Namespace) -> None:
    _, engine = startup.configure()
    startup.migrate_or_exit(engine)
    try:
        _act(engine, arguments)
    finally:
        engine.dispose()


def _database(url: sa.URL) -> str:
    """The database's name for a message: a file's whole path, or a URL without the options that may hold a password."""
    return str(Path(url.database or "").resolve() if url.drivername == "sqlite" else url.set(query={}))


def _check_limits(connection: sa.Connection, arguments: argparse.Namespace) -> None:
    if arguments.role == "admin" and (arguments.alias or arguments.service):
        raise InputError("An admin key opens everything. Use --role recommend with --alias or --service.")
    try:
        for alias in arguments.alias:
            aliases.read(connection, alias)
        for service in arguments.service:
            cds.read(connection, service, "cds-service")
    except NotFoundError as error:
        raise InputError(str(error)) from None


def _act(engine: sa.Engine, arguments: argparse.Namespace) -> None:
    """A change is reported only after the API processes' copies of the keys have expired."""
    if arguments.action == "list":
        with engine.connect() as connection:
            for row in keys.every(connection):
                only = ", ".join([*row["aliases"], *(f"/cds-services/{name}" for name in row["services"])])
                made = f"{row['created_at']:%Y-%m-%d %H:%M} UTC"
                print(f"{row['id']}  {row['role']:9}  {made}  {row['name']}" + (f"  (only {only})" if only else ""))
    elif arguments.action == "create":
        with engine.begin() as connection:
            _check_limits(connection, arguments)
            limits = {"aliases": arguments.alias, "services": arguments.service}
            identifier, key = keys.create(connection, arguments.name, arguments.role, **limits)
        time.sleep(keys.LEASE_SECONDS)
        print(f"Wrote to the database {_database(engine.url)}.", file=sys.stderr)
        print(f"Key {identifier} has the role {arguments.role}. Keep it now: it is not shown again.", file=sys.stderr)
        print(key)
    else:
        with engine.begin() as connection:
            if not keys.revoke(connection, arguments.id):
                raise InputError("No key has that id. `rxrule keys list` shows each id in its first column.")
        time.sleep(keys.LEASE_SECONDS)
        print(f"Key {arguments.id} is revoked.", file=sys.stderr)
