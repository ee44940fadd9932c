"""Turning a template into an answer."""

import re
from functools import cache
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment

from rxrule.http.pages import labels, messages
from rxrule.report import benefit_text, contents, first_page, wording
from rxrule.report.templating import environment
from rxrule.trial import words

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    # Not "no-referrer", under which a browser hides even our own forms' origin from the guard.
    "Referrer-Policy": "same-origin",
}
_BETWEEN_TAGS = re.compile(r">[^<]+")


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    admin = getattr(request.state, "role", None) == "admin"
    html = _templates().get_template(f"{template}.html").render(admin=admin, **context)
    if wording.UNPRINTABLE.search(html):
        # Only text between tags is cleaned: a form's values must send a column's name back as the file has it.
        html = _BETWEEN_TAGS.sub(lambda text: wording.printable(text[0]), html)
    return HTMLResponse(html, status, HEADERS)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


@cache
def _templates() -> Environment:
    return environment(
        "rxrule.http.pages",
        labels=labels,
        messages=messages,
        words=words,
        benefit_text=benefit_text,
        contents=contents,
        first_page=first_page,
    )
