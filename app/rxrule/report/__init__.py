"""A model's report: one self-contained HTML file, drawn from its card alone; and its tables and figures."""

from rxrule.report.charts import figure_names, figure_svg
from rxrule.report.contents import figures, tables
from rxrule.report.page import CONTENT_SECURITY_POLICY, render, summary_html

__all__ = ["CONTENT_SECURITY_POLICY", "figure_names", "figure_svg", "figures", "render", "summary_html", "tables"]
