"""A stored model's report and figures. A `name` is an id or an alias."""

from collections.abc import Callable
from typing import Any

from rxrule import report
from rxrule.errors import InputError
from rxrule.report.wording import AnyCard
from rxrule.service.errors import NotFoundError
from rxrule.service.offload import in_child
from rxrule.service.state import Service
from rxrule.service.store import models


def html(service: Service, name: str) -> tuple[str, str]:
    """The model's id, and its report as one self-contained page."""
    model_id, model = service.cache.get(name)
    return model_id, _drawn(service, model_id, report.render, model.card, model_id)


def svg(service: Service, name: str, figure: str) -> tuple[str, str]:
    """The model's id, and one figure of its report. The error for an unknown figure lists those that it has."""
    model_id, model = service.cache.get(name)
    # All at once, since a model's page asks for them all.
    figures = _drawn(service, model_id, _every_figure, model.card)
    try:
        return model_id, figures.get(figure) or report.figure_svg(model.card, figure)
    except InputError as error:
        raise NotFoundError(str(error)) from None


def _drawn[Content](service: Service, model: str, draw: Callable[..., Content], *arguments: Any) -> Content:
    with service.engine.connect() as connection:
        # A deleted demo model comes back under the same id.
        created_at = models.summary(connection, model)["created_at"]
    return service.drawings.get((model, created_at, draw), lambda: in_child(draw, *arguments))


def _every_figure(card: AnyCard) -> dict[str, str]:
    return {name: report.figure_svg(card, name) for name in report.figure_names(card)}
