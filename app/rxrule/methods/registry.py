"""Every method that fits a treatment rule, by name."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from rxrule.methods import adaboost, aipwe, ipwe, logistic_boosting, logistic_mle, owl, risk_model, tree, tree_boosting
from rxrule.methods.auto import method as auto
from rxrule.methods.method import Method, Options
from rxrule.methods.policy_tree import method as policy_tree
from rxrule.methods.shared.adjustment import adjusting
from rxrule.trial.spec import explain

METHODS: dict[str, Method[Any]] = {
    "auto": adjusting(auto.METHOD),
    "risk_model": adjusting(risk_model.METHOD),
    "policy_tree": policy_tree.METHOD,
    "logistic_mle": adjusting(logistic_mle.METHOD),
    "logistic_boosting": adjusting(logistic_boosting.METHOD),
    "tree": adjusting(tree.METHOD),
    "tree_boosting": adjusting(tree_boosting.METHOD),
    "adaboost": adjusting(adaboost.METHOD),
    "ipwe": ipwe.METHOD,
    "aipwe": aipwe.METHOD,
    "owl": owl.METHOD,
}


def read_options[MethodOptions: Options](options_type: type[MethodOptions], given: Mapping[str, Any]) -> MethodOptions:
    """The spec's `options`, checked against a method's own type. Raises an InputError that names a wrong one."""
    try:
        return options_type.model_validate(given)
    except ValidationError as error:
        raise explain(error, options_type, "options") from None
