"""The pages, at / and under /ui/."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from rxrule.http.pages import calculator, evaluation, models, publishing, trials


def install(app: FastAPI) -> None:
    for router in (trials.router, models.router, evaluation.router, calculator.router, publishing.router):
        app.include_router(router, include_in_schema=False)
    app.mount("/ui/static", StaticFiles(packages=[("rxrule.http.pages", "static")]))
