"""Fit treatment rules to trial data, say whether to believe them, and recommend."""

from rxrule.errors import InputError

# Lazy, so that the command line starts without the numerical libraries.
lazy from rxrule.estimators import DiagnosticClassifier, TreatmentRule
lazy from rxrule.interface import DiagnosticModel, Model, compare, evaluate_rule, fit, load

__all__ = [
    "DiagnosticClassifier",
    "DiagnosticModel",
    "InputError",
    "Model",
    "TreatmentRule",
    "compare",
    "evaluate_rule",
    "fit",
    "load",
]
