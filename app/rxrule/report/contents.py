"""A report's tables and figures by name, for use outside it."""

from dataclasses import dataclass

import pandas as pd
lazy from matplotlib.figure import Figure

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.fitting.loading import AnyModel
from rxrule.report import design_text, effect_tables, text_tables
from rxrule.report.adoption import tables as adoption_tables
from rxrule.report.cells import Table
from rxrule.report.charts import charts_by_name
from rxrule.report.wording import AnyCard


@dataclass(frozen=True)
class Titled:
    # As a figure's: safe in a file's name or a URL.
    name: str
    title: str
    table: Table


def tables_by_name(card: AnyCard) -> dict[str, Titled]:
    """In the report's order, without those that do not apply. A number in a name is an arm's place."""
    found: dict[str, tuple[str, Table | None]]
    baseline = {"baseline": ("Markers at baseline", text_tables.baseline(card))}
    if isinstance(card, DiagnosticCard):
        found = {"accuracy": ("Accuracy", text_tables.accuracy(card)), **baseline}
    else:
        by_arm = {
            f"{name}-{place}": (f"{effect_tables.versus(card, arm)}, {title}", build(card, arm))
            for name, title, build in (
                ("subgroups", "in subgroups", effect_tables.subgroups),
                ("by-risk", f"by {effect_tables.baseline_name(card)}", effect_tables.by_risk),
            )
            for place, arm in enumerate(effect_tables.treated_arms(card), 1)
        }
        found = {
            "effect": ("The effect of treatment", effect_tables.effect(card)),
            **by_arm,
            "gain": ("The rule against one arm for everyone", text_tables.policies(card)),
            "strata": ("Each stratum left out", design_text.strata(card)),
            "e-values": ("How strong a hidden confounder would have to be", design_text.e_values(card)),
            "harm": ("Benefit and harm", adoption_tables.harm(card)),
            "budget": ("What the budget buys", adoption_tables.budget(card)),
            "arms": ("Patients by arm", text_tables.arms(card)),
            "balance": ("Balance between the arms", text_tables.balance(card)),
            **baseline,
            "prediction": ("Accuracy of the predictions", effect_tables.prediction(card)),
            "bootstrap": ("Bootstrap analysis", text_tables.bootstrap(card)),
        }
    return {name: Titled(name, title, table) for name, (title, table) in found.items() if table}


def tables(model: AnyModel) -> dict[str, pd.DataFrame]:
    """Each of the report's tables, as unrounded numbers. `attrs` holds its `title` and `note`.

    >>> rxrule.report.tables(model)["effect"]
    """
    frames = {}
    for name, each in tables_by_name(model.card).items():
        frames[name] = each.table.frame()
        frames[name].attrs = {"title": each.title, "note": each.table.note}
    return frames


def figures(model: AnyModel) -> dict[str, Figure]:
    """Each of the report's figures, newly drawn. They are yours to change, and pyplot does not hold them.

    >>> rxrule.report.figures(model)["gain"].savefig("gain.png", dpi=300)
    """
    return {name: chart.figure() for name, chart in charts_by_name(model.card).items()}
