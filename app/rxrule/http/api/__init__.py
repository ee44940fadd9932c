"""The JSON API."""

from fastapi import FastAPI

from rxrule.http.api import aliases, datasets, evaluation, models, monitoring, patients, reports


def install(app: FastAPI) -> None:
    # Routes are tried in order, and patients' requests are the most frequent.
    for part in (patients, models, datasets, aliases, evaluation, monitoring, reports):
        app.include_router(part.router)
