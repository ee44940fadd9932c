"""From a user's fields to the spec, the method and the options that they ask for."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from rxrule.diagnostic.pauc_boost import DiagnosticMethod
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.errors import InputError
from rxrule.methods.method import Method, Options
from rxrule.methods.registry import METHODS, read_options
from rxrule.trial.spec import TreatmentSpec, explain

Spec = TreatmentSpec | DiagnosticSpec


def parse_spec(fields: Mapping[str, Any]) -> Spec:
    """The spec of the kind that `fields["method"]` calls for. Raises an InputError that names a wrong field."""
    method = fields.get("method")
    kind = DiagnosticSpec if isinstance(method, str) and method in DIAGNOSTIC_METHODS else TreatmentSpec
    try:
        return kind.model_validate(dict(fields))
    except ValidationError as error:
        raise explain(error, kind) from None


def find_method(name: str) -> Method[Any] | DiagnosticMethod:
    """The method of either kind with this name. Raises an InputError that lists the names."""
    method = METHODS.get(name) or DIAGNOSTIC_METHODS.get(name)
    if method is None:
        names = ", ".join([*METHODS, *DIAGNOSTIC_METHODS])
        raise InputError(f'"{name[:60]}" is not a method. Choose from: {names}.', field="method")
    return method


def options_of(spec: Spec) -> Options:
    """The spec's options, checked by its method."""
    return read_options(find_method(spec.method).options, spec.options)
