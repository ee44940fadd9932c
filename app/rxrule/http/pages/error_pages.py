"""A refusal or a fault, shown as a page."""

from collections.abc import Mapping

from fastapi import Request, Response

from rxrule.http.pages.rendering import page
from rxrule.http.problems import Problem


def is_page(path: str) -> bool:
    return path in ("/", "/ui") or path.startswith("/ui/")


def error_page(request: Request, problem: Problem, headers: Mapping[str, str]) -> Response:
    response = page(request, "error", problem.status, problem=problem)
    response.headers.update(headers)
    return response
