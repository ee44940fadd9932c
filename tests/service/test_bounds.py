from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.methods.registry import METHODS
from rxrule.trial.spec import TreatmentSpec


def unbounded(schema):
    if schema.get("type") == "integer":
        return not {"maximum", "exclusiveMaximum", "enum", "const"} & set(schema)
    # A list of text names markers, which the limit on columns bounds.
    if schema.get("type") == "array" and schema.get("items", {}).get("type") != "string":
        return "maxItems" not in schema or unbounded(schema.get("items", {}))
    return any(map(unbounded, schema.get("anyOf", ())))


def test_every_count_and_list_among_the_options_has_an_upper_bound():
    fields = {
        name: TreatmentSpec.model_json_schema()["properties"][name]
        for name in ("repeats", "resamples", "inner_resamples")
    }
    for name, method in (METHODS | DIAGNOSTIC_METHODS).items():
        fields |= {f"{name}.{key}": field for key, field in method.options.model_json_schema()["properties"].items()}
    assert [name for name, field in fields.items() if unbounded(field)] == []
