"""The report as one HTML page."""

import base64
import hashlib
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import count

from jinja2 import Environment
from markupsafe import Markup

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.report import effect_tables, methods_text, wording
from rxrule.report.charts import charts_by_section
from rxrule.report.contents import tables_by_name
from rxrule.report.drawing.rule_charts import FEWEST_IN_GROUP
from rxrule.report.first_page import first_page
from rxrule.report.templating import environment

STYLES = files("rxrule.report").joinpath("templates/report.css").read_text(encoding="utf-8")
_STYLES_HASH = base64.b64encode(hashlib.sha256(STYLES.encode()).digest()).decode()
_POLICY_IN_FILE = f"default-src 'none'; style-src 'sha256-{_STYLES_HASH}'; base-uri 'none'; form-action 'none'"
# Browsers take `frame-ancestors` only from a header.
CONTENT_SECURITY_POLICY = f"{_POLICY_IN_FILE}; frame-ancestors 'none'"


def render(card: wording.AnyCard, model_id: str | None = None, *, written: date | None = None) -> str:
    """The same card gives the same text for one date, which is today unless `written` gives another."""
    if card.evaluation is None:
        raise InputError("This model has not been fitted yet, so it has no report. Wait until it is ready.")
    template = _templates().get_template("score.html" if isinstance(card, DiagnosticCard) else "rule.html")
    page = template.render(
        card=card,
        evaluation=card.evaluation,
        model_id=model_id,
        written=written or date.today(),
        first=first_page(card),
        tables=tables_by_name(card),
        charts=charts_by_section(card),
        fewest_in_group=FEWEST_IN_GROUP,
        figure_numbers=count(1),
    )
    return wording.printable(page)


def summary_html(model: AnyModel) -> str:
    """The first page as a small fragment that needs no style sheet: for a notebook."""
    template = _templates().get_template("summary.html")
    return wording.printable(template.render(card=model.card, first=first_page(model.card)))


def _data_link(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _templates() -> Environment:
    templates = environment(
        "rxrule.report",
        methods_text=methods_text,
        effect_tables=effect_tables,
        next=next,
        styles=Markup(STYLES),
        policy=Markup(_POLICY_IN_FILE),
    )
    templates.filters["data_link"] = _data_link
    return templates
