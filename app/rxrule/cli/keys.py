"""`rxrule keys`: make, list and revoke API keys."""

import argparse
import sys
import time
from pathlib import Path

import sqlalchemy as sa

from rxrule.errors import InputError
from rxrule.service.store import keys


def _database(url: sa.URL) -> str:
    """A file's whole path, since the default depends on the folder. A password may also be among a URL's options."""
    return str(Path(url.database or "").resolve() if url.drivername == "sqlite" else url.set(query={}))


def run(engine: sa.Engine, arguments: argparse.Namespace) -> None:
    """A change is reported only once every API process has had to notice it."""
    if arguments.action == "list":
        with engine.connect() as connection:
            for row in keys.every(connection):
                print(f"{row['id']}  {row['role']:9}  {row['created_at']:%Y-%m-%d %H:%M} UTC  {row['name']}")
    elif arguments.action == "create":
        with engine.begin() as connection:
            identifier, key = keys.create(connection, arguments.name, arguments.role)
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
