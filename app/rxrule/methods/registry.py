"""Every treatment method, by name."""

from importlib import import_module
from typing import Any

from rxrule.methods.method import Method

NAMES = ("logistic_mle", "logistic_boosting", "tree", "tree_boosting", "adaboost", "ipwe", "aipwe", "owl")
METHODS: dict[str, Method[Any]] = {}
for _name in NAMES:
    try:
        METHODS[_name] = import_module(f"rxrule.methods.{_name}").METHOD
    except Exception:  # scaffolding while the methods are being written
        continue
DEFAULT_METHOD = "logistic_boosting"
