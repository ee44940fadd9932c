"""A stored model's report and figures. A `name` is an id or an alias."""

from rxrule import report
from rxrule.errors import InputError
from rxrule.service.errors import NotFoundError
from rxrule.service.state import Service


def html(service: Service, name: str) -> tuple[str, str]:
    """The model's id, and its report as one self-contained page."""
    model_id, model = service.cache.get(name)
    return model_id, report.render(model.card, model_id)


def svg(service: Service, name: str, figure: str) -> tuple[str, str]:
    """The model's id, and one figure of its report. The error for an unknown figure lists those that it has."""
    model_id, model = service.cache.get(name)
    try:
        return model_id, report.figure_svg(model.card, figure)
    except InputError as error:
        raise NotFoundError(str(error)) from None
