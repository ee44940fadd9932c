"""The pages, at / and under /ui/, and a model's report and figures."""

from fastapi import FastAPI
from starlette.staticfiles import StaticFiles

from rxrule.http.pages import calculator, downloads, evaluation, models, trials
from rxrule.http.pages.error_pages import ErrorPages


def install(app: FastAPI) -> None:
    app.include_router(downloads.router)
    for router in (trials.router, models.router, evaluation.router, calculator.router):
        app.include_router(router, include_in_schema=False)
    app.mount("/ui/static", StaticFiles(packages=[("rxrule.http.pages", "static")]))
    # Around every middleware, whenever it is added, so that the guard's refusals become pages too. This only rewrites
    # answers: each request still meets the guard first.
    build = app.build_middleware_stack
    app.build_middleware_stack = lambda: ErrorPages(build())  # type: ignore[method-assign]
