"""The JSON API."""

from fastapi import FastAPI

from rxrule.http.api import aliases, datasets, evaluation, models, monitoring, patients, reports


def install(app: FastAPI) -> None:
    # Routes are tried in order, so these two answer, and their twins in `patients.router` only describe them in /docs.
    # They have no parameter for FastAPI to fill in, and its search for one would add two thirds to their time.
    app.add_route("/recommend", patients.recommend)
    app.add_route("/score", patients.score)
    for part in (patients, models, datasets, aliases, evaluation, monitoring, reports):
        app.include_router(part.router)
