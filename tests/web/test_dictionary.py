"""The spec's `title` and `columns`, as far as words and order go."""

import random

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import rxrule
from rxrule.report.page import render
from rxrule.trial.columns import describe_columns
from rxrule.trial.dictionary.ordering import in_display_order
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import event_as_noun, horizon_in_words, term_in_words
from tests.web.support import MARKUP, Page, store, upload

SPEC = {"treatment": "rx", "control": 0, "outcome": "status", "event": 1, "outcome_is": "bad"}
SPEC |= {"markers": ["sex", "age", "killip", "site"], "method": "logistic_mle", "repeats": 2}
TIMED = SPEC | {"time": "time", "horizon": 1826}
COLUMNS = {
    "status": {"label": "death"},
    "time": {"unit": "days"},
    "rx": {"values": {0: "placebo", 1: "aspirin"}},
    "sex": {"values": {1: "man", 0: "woman"}},
    "age": {"label": "age at entry", "unit": "years"},
    "killip": {"label": MARKUP},
}
TYPED = {"marker.sex": "0", "marker.age": "85", "marker.killip": "IX", "marker.site": "2"}


@pytest.fixture(scope="module")
def trial():
    """Treatment helps women and harms men."""
    rng, size = np.random.default_rng(0), 800
    trial = pd.DataFrame({"rx": rng.integers(0, 2, size), "sex": rng.integers(0, 2, size)})
    trial = trial.assign(age=rng.integers(40, 81, size), site=rng.integers(1, 4, size))
    trial["killip"] = rng.choice(["I", "IV", "V", "IX"], size)
    time = rng.exponential(np.where(trial["rx"] == trial["sex"], 1000, 6000))
    return trial.assign(time=time.clip(1, 2500).round(), status=(time < 2500).astype(int))


@pytest.fixture(scope="module")
def described(trial, service):
    model = rxrule.fit(trial, **TIMED, title=f"Trial {MARKUP}", columns=COLUMNS)
    store(service, "described", model)
    return model


def test_people_get_words_and_programs_get_codes(client, described):
    answer = described.answer({"sex": 0, "age": 60, "killip": "I", "site": 2})
    assert (answer["recommendation"], answer["reason"][:12]) == ("1", "Give aspirin")
    assert "arm 0" not in described.evaluation.statement and "arm 1" not in described.evaluation.statement
    assert "If sex is woman: aspirin." in described.evaluation.in_words.text
    calculator = Page(client.post("/ui/models/described/calculator", data=TYPED))
    for page in (calculator, Page(client.get("/ui/models/described")), Page(client.get("/models/described/report"))):
        assert f"Trial {MARKUP}: choosing between placebo and aspirin" in page.text
        assert "risk of death within 5 years" in page.text
        assert not any(code in page.text for code in ("the event (", "time = ", "sex = ", "rx = ", "(0 5", "(0 4"))
        assert not any("onx" in found for _, found in page.elements)
    assert all(words in calculator.text for words in ("sex: woman", "age at entry (years)", '"age at entry" is 85'))
    assert [box["value"] for box in calculator.all("input", name="marker.sex")] == ["1", "0"]
    assert [box["value"] for box in calculator.all("input", name="marker.killip")] == ["I", "IV", "V", "IX"]
    schema = client.get("/models/described/schema").json()["properties"]
    assert (schema["age"]["title"], schema["age"]["x-unit"]) == ("age at entry", "years")
    assert (schema["sex"]["x-values"], schema["killip"]["enum"]) == ({"1": "man", "0": "woman"}, ["I", "IV", "V", "IX"])


def test_words_and_order_change_no_fit(trial, described):
    backwards = pd.Categorical(trial["killip"], ["IX", "V", "IV", "I"])
    plain = rxrule.fit(trial.assign(killip=backwards), **TIMED)
    assert (plain.card.provenance, plain.evaluation.gain) == (described.card.provenance, described.evaluation.gain)
    report = render(plain.card)
    assert report.index(">IX<") < report.index(">V<") < report.index(">I<")
    assert describe_columns(pd.DataFrame({"killip": backwards}))[0].levels == ["IX", "V", "IV", "I"]


def test_a_files_labels_fill_the_dictionary_and_the_users_entries_win(trial, tmp_path, client, service):
    coded = trial.assign(status=2 - trial["status"], killip=trial["site"], site=trial["age"] % 3)
    labels = {"sex": {0: "F", 1: "M"}, "status": {1: "yes", 2: "no"}, "killip": {1: "well", 2: "fair", 3: "poor"}}
    titles = {"status": "Stroke", "age": "Age", "sex": "Sex", "time": "Follow-up"}
    pyreadstat.write_sav(coded, tmp_path / "t.sav", column_labels=titles, variable_value_labels=labels)
    given = {"age": {"unit": "years"}, "sex": {"label": "gender", "values": {0: "woman"}}}
    model = rxrule.fit(tmp_path / "t.sav", **SPEC, columns=given)
    columns = model.card.spec.columns
    assert columns.keys() == {"status", "age", "sex", "killip"}
    assert (columns["age"].label, columns["age"].unit, columns["sex"].label) == ("Age", "years", "gender")
    assert rxrule.fit(tmp_path / "t.sav", **dict(model.card.spec)).card == model.card
    store(service, "from-spss", model)
    text = Page(client.get("/ui/models/from-spss/calculator")).text
    assert all(words in text for words in ("risk of Stroke;", "gender woman M", "killip well fair poor"))
    assert "the event (Stroke = no)" in render(rxrule.fit(tmp_path / "t.sav", **SPEC | {"event": 2}).card)


def test_encoded_columns_are_put_in_words_too():
    spec = TreatmentSpec(**SPEC, columns=COLUMNS, interactions="age:sex")
    terms = [term_in_words(spec, term) for term in ("age is missing", "age:sex[1]", "site")]
    assert terms == ["age at entry is missing", "age at entry × sex (man)", "site"]


def test_a_name_that_is_not_in_the_data_is_refused(trial):
    with pytest.raises(rxrule.InputError, match='"agee"') as refusal:
        rxrule.fit(trial, **SPEC, columns={"agee": {"label": "age"}})
    assert refusal.value.field == "columns"


def test_the_form_takes_the_dictionary_and_gives_it_back(client, trial):
    path = upload(client, trial)
    assert "1, 2 or 3 · read as a number, unless you tick Codes" in Page(client.get(path)).text
    form = {"treatment": "rx", "control.rx": "0", "outcome": "status", "event.status": "1", "outcome_is": "bad"}
    words = {"title": ["A trial"], "columns": ["sex", "age"], "values.sex": ["0 = woman\n1 = man"]}
    words |= {"unit.age": ["years"], "lowest.age": ["18"], "highest.age": ["110"], "follow": ["rule"]}
    form |= {"markers": ["sex", "age"], **words}
    assert "code = words" in Page(client.post(path, data=form | {"values.sex": "woman"})).errors["columns"]
    model = client.post(path, data=form).url.path.rpartition("/")[2]
    spec = client.get(f"/models/{model}").json()["spec"]
    assert (spec["title"], spec["follow"], spec["columns"]["age"]["limits"]) == ("A trial", "rule", [18, 110])
    assert spec["columns"]["sex"]["values"] == {"0": "woman", "1": "man"}
    assert words.items() <= Page(client.get(path, params={"like": model})).values.items()
    client.delete(f"/models/{model}")


def test_the_pages_say_how_each_marker_was_read(client, described):
    for path in ("/ui/models/described", "/models/described/report"):
        assert "Read as numbers: sex, age at entry and site. Read as categories:" in Page(client.get(path)).text


@pytest.mark.parametrize(
    "levels",
    [
        ["2", "10", "A"],
        ["-2", "-1", "0.5"],
        ["I", "II", "III", "IV", "V", "IX", "X"],
        ["Stage I", "Stage IIa", "Stage IIb", "Stage IV", "Stage IX"],
        ["<40", "40-60", "60-100", ">100"],
        ["under 5", "5 to 10", "10+"],
        ["≤65", ">65"],
        ["T1", "T2", "T10", "TX"],
        ["0", "1+", "2+"],
        ["F", "M", "X"],
        ["None", "Mild", "Moderate", "Severe"],
    ],
)
def test_levels_have_a_natural_order(levels):
    for seed in range(5):
        assert in_display_order(random.Random(seed).sample(levels, len(levels))) == levels


@pytest.mark.parametrize(
    ("horizon", "unit", "words"),
    [
        (1826, "days", "5 years"),
        (1825, "Days", "5 years"),
        (365, "day", "1 year"),
        (360, "days", "360 days"),
        (1, "days", "1 day"),
        (24, "months", "2 years"),
        (18, "months", "18 months"),
        (6, "cycles", "6 cycles"),
        (1826, None, "time = 1826"),
    ],
)
def test_a_horizon_is_said_in_its_unit(horizon, unit, words):
    assert horizon_in_words(TreatmentSpec(**TIMED | {"horizon": horizon}, columns={"time": {"unit": unit}})) == words


@pytest.mark.parametrize(
    ("entry", "event", "words"),
    [
        ({}, 1, "the event (status = 1)"),
        ({"label": "relapse"}, 1, "relapse"),
        ({"label": "relapse"}, 0, "the event (relapse = 0)"),
        ({"label": "relapse", "values": {1: "no"}}, 1, "the event (relapse = no)"),
        ({"label": "Vital status"}, 1, "the event (Vital status = 1)"),
        ({"label": "Survival", "values": {1: "dead"}}, 1, "death"),
        ({"values": {1: "relapse", 2: "death"}}, [1, 2], "relapse or death"),
    ],
)
def test_an_event_is_named_only_where_the_dictionary_leaves_no_doubt(entry, event, words):
    assert event_as_noun(TreatmentSpec(**SPEC | {"event": event}, columns={"status": entry})) == words
