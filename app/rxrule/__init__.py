"""Fit treatment rules to trial data, say whether to believe them, and recommend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rxrule.errors import InputError

if TYPE_CHECKING:
    from rxrule.interface import DiagnosticModel, Model, compare, evaluate_rule, fit, load

__all__ = ["DiagnosticModel", "InputError", "Model", "compare", "evaluate_rule", "fit", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without the numerical libraries.
    if name in __all__:
        return getattr(import_module("rxrule.interface"), name)
    raise AttributeError(f"module 'rxrule' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
