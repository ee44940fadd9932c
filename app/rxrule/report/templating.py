"""The settings and the words that the templates of the report and of the pages share."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined

from rxrule.report import effect_text, marker_text, rule_text, text_tables, wording


def environment(package: str, **names: Any) -> Environment:
    """For the templates of `package`, which can use these further `names` and import "report/shared.html"."""
    loader = ChoiceLoader([PackageLoader(package), PrefixLoader({"report": PackageLoader("rxrule.report")})])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    names |= {"wording": wording, "text_tables": text_tables, "effect_text": effect_text}
    templates.globals |= names | {"marker_text": marker_text, "rule_text": rule_text}
    templates.filters["count"] = "{:,}".format
    return templates
