"""A model's report: one self-contained HTML file, drawn from its card alone."""

from rxrule.report.figures import figure_names, figure_svg
from rxrule.report.page import CONTENT_SECURITY_POLICY, render

__all__ = ["CONTENT_SECURITY_POLICY", "figure_names", "figure_svg", "render"]
