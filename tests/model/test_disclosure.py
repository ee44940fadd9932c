import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxrule
from rxrule.model.drivers import drivers
from rxrule.report import render
from rxrule.trial.columns import describe_columns
from rxrule.trial.disclosure import shown_ranges

SIZE = 300
rng = np.random.default_rng(0)
TRIAL = pd.DataFrame(
    {
        "arm": np.arange(SIZE) % 2,
        "weight": np.r_[41.37, 118.73, rng.uniform(45, 115, SIZE - 2)],
        "viral_load": np.r_[48213.7, 311.5, np.nan, 902.0, np.full(SIZE - 4, np.nan)],
        "site": ["Remote clinic", *rng.choice(["Bath", "Leeds", "York"], SIZE - 1)],
        "pregnant": np.r_[1, np.zeros(SIZE - 1)],
        "comment": ["asked not to be phoned", *["ok"] * (SIZE - 1)],
    }
).assign(died=lambda frame: (rng.random(SIZE) < frame["weight"] / 150) * 1)
MARKERS = ["weight", "viral_load", "site", "pregnant"]
RULE = {"treatment": "arm", "control": 0, "outcome_is": "bad", "method": "logistic_mle", "repeats": 2}
PRIVATE = re.compile(r"(?<![\d.])(41\.3[67]|118\.7[23]|48,?21[34]|311\.5|606\.75|16,?47[56])|phoned")
PATIENT = {"weight": 70, "viral_load": None, "site": "Bath", "pregnant": 0}


@pytest.fixture(scope="module")
def model():
    return rxrule.fit(TRIAL, outcome="died", markers=MARKERS, **RULE)


def test_no_card_report_schema_or_refusal_shows_one_patients_value(model):
    score = rxrule.fit(TRIAL, outcome="died", markers=MARKERS, method="auc_boost", evaluation="none")
    for fitted in (model, score):
        with pytest.raises(rxrule.InputError, match="40 to 120") as refusal:
            fitted.answer(PATIENT | {"weight": 7000})
        report = re.sub(r"<svg.*?</svg>", "", render(fitted.card), flags=re.S)
        for text in (fitted.card.model_dump_json(), report, json.dumps(fitted.patients.json_schema()), refusal.value):
            assert not PRIVATE.search(str(text))


def test_a_marker_that_under_five_patients_have_is_neither_stored_nor_used(model):
    assert model.scaling.fill[model.layout.names.index("viral_load")] == 0
    answers = [model.answer(PATIENT | {"viral_load": load})["benefit"] for load in (None, 50, 48213.7)]
    assert answers == pytest.approx([answers[0]] * 3)
    assert any('"viral_load", so it is not used' in warning for warning in model.card.warnings)


def test_a_small_count_cannot_be_had_by_subtraction(model):
    _, _, site, pregnant = model.card.baseline
    assert len(site.counts) == 2
    assert "Remote clinic" not in site.counts
    assert pregnant.counts == {}
    assert {driver.marker: driver.typical for driver in drivers(model, PATIENT).markers}["pregnant"] == 0


def test_a_description_of_the_columns_lists_no_rare_value():
    columns = {column.name: column for column in describe_columns(TRIAL)}
    assert not PRIVATE.search(" ".join(column.model_dump_json() for column in columns.values()))
    assert (columns["site"].levels, columns["site"].rare_levels) == (["Bath", "Leeds", "York"], 1)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(-1e100, 1e100) | st.integers(-20, 200), min_size=1, max_size=12))
def test_a_shown_range_holds_every_value_and_no_new_sign(values):
    ordered = np.sort(np.array([[*values, np.nan]], float))
    [low], [high] = shown_ranges(ordered)
    least, most = np.nanmin(ordered), np.nanmax(ordered)
    assert -np.inf < low <= least <= most <= high < np.inf
    assert (low < 0, high > 0) == (least < 0, most > 0)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([28, 40, 50, 60, 83], (25, 85)),
        ([0.31, 0.4, 0.5, 0.6, 1.38], (0.3, 1.4)),
        ([18] * 5 + [77], (18, 80)),
        ([2.5] * 5 + [7.25] * 5, (2.5, 7.25)),
        ([48213.7], (0, 100_000)),
    ],
)
def test_an_end_is_exact_only_where_five_patients_share_it(values, shown):
    assert tuple(np.concatenate(shown_ranges(np.array([values], float)))) == shown


@pytest.mark.parametrize(("usual", "rare"), [(1, 2), (4, 3), (0, 17.5)])
@pytest.mark.parametrize(("patients", "withheld"), [(1, True), (4, True), (5, False)])
def test_a_mean_is_withheld_where_it_would_give_away_the_few_who_differ(usual, rare, patients, withheld):
    trial = TRIAL.assign(dose=np.where(np.arange(SIZE) < patients, rare, usual))
    spec = {"outcome": "died", "markers": ["dose"], "columns": {"dose": {"type": "number"}}, "evaluation": "none"}
    [row] = rxrule.fit(trial, **RULE, **spec).card.baseline
    assert (row.mean == row.sd == [None, None]) == withheld


def test_a_withheld_mean_is_not_shown_as_the_typical_value():
    trial = TRIAL.assign(dose=np.where(np.arange(SIZE) < 2, 17.3, 0))
    spec = {"outcome": "died", "markers": ["dose"], "method": "logistic_mle", "evaluation": "none"}
    [driver] = drivers(rxrule.fit(trial, **(RULE | spec)), {"dose": 0}).markers
    assert driver.typical is None
