"""CDS Hooks: a stored model as a service that a health record calls."""

from fastapi import FastAPI

from rxrule.http.cds import hooks, publishing
from rxrule.http.cds.clients import Cors
from rxrule.http.cds.settings import from_environment


def install(app: FastAPI) -> None:
    settings = app.state.cds_settings = from_environment()
    app.include_router(publishing.router)
    app.include_router(hooks.router)
    if settings.origins:
        app.add_middleware(Cors, origins=settings.origins)
