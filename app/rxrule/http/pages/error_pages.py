"""A refusal or a fault, shown as a page."""

from collections.abc import Mapping

from fastapi import Request, Response

from rxrule.http.pages.rendering import page, redirect
from rxrule.http.pages.stored import CALCULATORS
from rxrule.http.problems import Problem


def is_page(path: str) -> bool:
    return path in ("/", "/ui") or path.startswith("/ui/")


def error_page(request: Request, problem: Problem, headers: Mapping[str, str]) -> Response:
    if problem.status == 403 and request.scope["path"] == "/":
        # A clinician's key starts there. Whoever was refused for another reason is refused there too.
        return redirect(CALCULATORS)
    response = page(request, "error", problem.status, problem=problem)
    response.headers.update(headers)
    return response
