import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.methods.registry import METHODS
from rxrule.model.patients import PatientSchema
from rxrule.report.marker_text import described_schema
from rxrule.service.cds.binding import Binding

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "evaluation": "none"}
TREE = SPEC | {"method": "policy_tree", "options": {"depth": 1}}


def trial(size=600, genes=4):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(size, genes)), columns=[f"g{number}" for number in range(genes)])
    table = table.assign(site=rng.choice(["a", "b", "total"], size), arm=rng.integers(0, 2, size))
    return table.assign(y=table.arm * 2 * np.sign(table.g0) + rng.normal(size=size))


def markers_of(table):
    return [name for name in table if name not in ("arm", "y", "bleed")]


def assert_answers_as_with_every_marker(model, table):
    everything = PatientSchema(model.card.markers, {}).read_frame(table)
    expected = pd.DataFrame(model.as_columns(everything, True)).drop(columns="warnings")
    found = model.recommend(table[model.needed_markers]).drop(columns="warnings")
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.fixture(scope="module")
def tree():
    return rxrule.fit(trial(), markers=markers_of(trial()), **TREE)


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_no_method_reads_a_marker_that_it_does_not_ask_for(method):
    table = trial(200).assign(y=lambda table: (table.y > 0).astype(int))
    model = rxrule.fit(table, markers=markers_of(table), interactions="g1:g2", method=method, **SPEC)
    assert_answers_as_with_every_marker(model, table)


def test_a_lasso_among_many_markers_asks_for_few_and_answers_the_same():
    table = trial(300, 400)
    model = rxrule.fit(table, markers=markers_of(table), **SPEC | {"method": "logistic_mle"})
    assert "g0" in model.needed_markers
    assert len(model.needed_markers) < 100
    assert_answers_as_with_every_marker(model, table)


def test_other_markers_are_ignored_whatever_they_hold_but_a_stranger_is_refused(tree, tmp_path):
    tree.save(tmp_path / "tree.rxrule")
    assert rxrule.load(tmp_path / "tree.rxrule").needed_markers == tree.needed_markers == ["g0"]
    assert tree.answer({"g0": 1, "g1": None, "G2": 1e9, "site": "nowhere"}) == tree.answer({"g0": 1})
    assert tree.path({"g0": 1}).leaf.recommendation == "1"
    assert list(tree.explain({"g0": 1}).index) == ["g0"]
    assert len(tree.recommend([{"site": "a", "g0": 1}, {"site": "total", "g0": 1}])) == 2
    for patient, message in (({"g1": 0}, '"g0" is required'), ({"g0": 1, "g9": 0}, '"g9" is not a marker')):
        with pytest.raises(InputError, match=message):
            tree.answer(patient)


def test_the_schema_and_a_binding_need_only_those(tree):
    schema = described_schema(tree.card, tree.patients.json_schema())
    assert list(schema["properties"]) == schema["required"] == ["g0"]
    assert schema.get("additionalProperties", True)
    source = {"source": "quantity", "name": "G", "codes": ["s|1"], "max_age_days": 9, "units": {"1": {}}}
    for bound in (["g0"], ["g0", "g1"]):
        binding = Binding(model="m", title="t", patients={}, markers=dict.fromkeys(bound, source))
        assert list(binding.for_model(tree).markers) == ["g0"]


def test_an_unused_marker_never_passes_for_one_that_differs_in_case():
    table = trial().rename(columns={"g1": "G0"})
    model = rxrule.fit(table, markers=markers_of(table), **TREE)
    with pytest.raises(InputError, match="only one"):
        model.recommend(table[["G0"]])


def test_the_markers_of_the_harm_are_needed():
    table = trial(300, 400)
    table["bleed"] = (table.g7 + table.arm > 1).astype(int)
    harm = {"outcome": "bleed", "weight": 0.001}
    model = rxrule.fit(table, markers=markers_of(table), harm=harm, **SPEC | {"method": "logistic_mle"})
    assert {"g0", "g7"} <= set(model.needed_markers)
    assert_answers_as_with_every_marker(model, table)


def test_the_markers_of_an_unsupported_group_are_needed():
    table = trial(1500)
    table.loc[table.g3 > 1.2, "arm"] = 0
    model = rxrule.fit(table, markers=markers_of(table), propensity="estimate", **TREE)
    assert {"g0", "g3"} <= set(model.needed_markers)
    assert "guess" in model.answer(dict.fromkeys(model.needed_markers, 2))["warnings"][0]


def test_a_rule_that_reads_no_marker_answers_an_empty_patient():
    table = trial().assign(y=lambda table: table.y + 9 * table.arm)
    model = rxrule.fit(table, markers=markers_of(table), **TREE)
    assert model.needed_markers == []
    assert model.answer({})["recommendation"] == "1"
    assert model.explain({}).empty
    assert set(model.recommend(table).recommendation) == {"1"}
    assert not described_schema(model.card, model.patients.json_schema())["properties"]
