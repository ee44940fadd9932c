"""A model's figures by name."""

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.errors import InputError
from rxrule.report.adoption.curves import budget_charts, decision_charts
from rxrule.report.adoption.flowchart import flowchart_charts
from rxrule.report.drawing.effect_charts import by_risk_charts, prediction_charts, subgroup_charts
from rxrule.report.drawing.rule_charts import gain_charts, importance_charts, ranking_charts, survival_charts
from rxrule.report.drawing.score_charts import roc_charts, score_charts
from rxrule.report.effect_tables import treated_arms
from rxrule.report.panel import Chart
from rxrule.report.wording import AnyCard


def charts_by_section(card: AnyCard) -> dict[str, list[Chart]]:
    """In the report's order. A section that does not apply has none."""
    if isinstance(card, DiagnosticCard):
        return {"roc": roc_charts(card), "scores": score_charts(card)}
    rankings = {f"ranking {arm}": ranking_charts(card, arm) for arm in card.data.arms}
    return {
        **{f"subgroups {arm}": subgroup_charts(card, arm) for arm in treated_arms(card)},
        **{f"by risk {arm}": by_risk_charts(card, arm) for arm in treated_arms(card)},
        "gain": gain_charts(card),
        "flowchart": flowchart_charts(card),
        "budget": budget_charts(card),
        "decision": decision_charts(card),
        "prediction": prediction_charts(card),
        **rankings,
        "importance": importance_charts(card),
        "survival": survival_charts(card),
    }


def charts_by_name(card: AnyCard) -> dict[str, Chart]:
    return {chart.name: chart for section in charts_by_section(card).values() for chart in section}


def figure_names(card: AnyCard) -> list[str]:
    """In the report's order. They hold only lower-case letters, digits and hyphens."""
    return list(charts_by_name(card))


def figure_svg(card: AnyCard, name: str) -> str:
    """One figure, fit both to be a file and to stand inline in HTML."""
    charts = charts_by_name(card)
    if name not in charts:
        remedy = f"Choose from: {', '.join(charts)}." if charts else "Fit it with an evaluation to get figures."
        raise InputError(f'This model has no figure "{name[:60]}". {remedy}', field="figure")
    return charts[name].svg()
