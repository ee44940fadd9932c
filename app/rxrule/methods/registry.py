"""Every method, by name."""

from typing import Any

from pydantic import ValidationError

from rxrule.diagnostic import auc_boost, pauc_boost
from rxrule.errors import InputError
from rxrule.methods import adaboost, aipwe, ipwe, logistic_boosting, logistic_mle, owl, tree, tree_boosting
from rxrule.methods.auto import method as auto
from rxrule.methods.method import Method, Options
from rxrule.trial.spec import Spec, explain

METHODS: dict[str, Method[Any]] = {
    "auto": auto.METHOD,
    "logistic_mle": logistic_mle.METHOD,
    "logistic_boosting": logistic_boosting.METHOD,
    "tree": tree.METHOD,
    "tree_boosting": tree_boosting.METHOD,
    "adaboost": adaboost.METHOD,
    "ipwe": ipwe.METHOD,
    "aipwe": aipwe.METHOD,
    "owl": owl.METHOD,
}
DIAGNOSTIC_METHODS = frozendict(
    {
        "pauc_boost": pauc_boost.METHOD,
        "auc_boost": auc_boost.METHOD,
    }
)


def read_options(spec: Spec) -> Options:
    method = METHODS.get(spec.method) or DIAGNOSTIC_METHODS.get(spec.method)
    if method is None:
        names = ", ".join([*METHODS, *DIAGNOSTIC_METHODS])
        raise InputError(f'"{spec.method[:60]}" is not a method. Choose from: {names}.', field="method")
    try:
        options: Options = method.options.model_validate(spec.options)
    except ValidationError as error:
        raise explain(error, method.options, "options") from None
    return options
