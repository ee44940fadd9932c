import json
import re

import numpy as np
import pandas as pd
import pytest

import rxrule

SPEC = {"treatment": "arm", "control": "old", "outcome": "y", "outcome_is": "good", "repeats": 2}


def in_words(benefits, markers):
    """Of a rule fitted to a trial whose new arm clearly helps those whom `benefits` picks, and harms the rest."""
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"age": rng.integers(4, 9, 600) * 10, "sex": rng.choice(["female", "male"], 600)})
    trial = trial.assign(months=12 * trial["age"], born=2020 - trial["age"], arm=rng.choice(["old", "new"], 600))
    trial["y"] = rng.normal(size=600) + (trial["arm"] == "new") * np.where(benefits(trial), 20, -20)
    return rxrule.fit(trial, method="tree", markers=markers, **SPEC).evaluation.in_words


def test_a_rule_of_two_conditions_is_given_exactly():
    found = in_words(lambda trial: (trial["age"] >= 70) & (trial["sex"] == "male"), ["age", "sex"])
    assert [set(branch.conditions) for branch in found.branches if branch.recommendation == "new"] == [
        {"age ≥ 70", "sex is male"}
    ]
    assert found.agreement == pytest.approx(1)


@pytest.mark.parametrize(
    ("markers", "condition"),
    [
        (["age", "months", "born"], "age ≥ 70"),
        (["born", "age", "months"], "born < 1960"),
        (["months", "born"], "months ≥ 800"),
    ],
)
def test_of_markers_that_say_the_same_the_first_is_named(markers, condition):
    found = in_words(lambda trial: trial["age"] >= 70, markers)
    assert [branch.conditions for branch in found.branches if branch.recommendation == "new"] == [[condition]]


def test_a_rule_that_treats_everyone_has_no_condition():
    assert in_words(lambda trial: trial["age"] > 0, ["age", "sex"]).text == "For everyone: new."


def untidy_trial(seed, size=600):
    """Gaps that bear a flag (x, site) and that do not (dose, sex, flag, grade), with benefit turning on two markers."""
    rng = np.random.default_rng(seed)
    trial = pd.DataFrame(
        {
            "x": rng.normal(57, 9, size).round(1),
            "dose": rng.exponential(0.03, size),
            "site": rng.choice(list("abcdefgh"[: 4 + seed % 5]), size),
            "sex": rng.choice(["f", "m"], size, p=[0.3, 0.7]),
            "flag": 1.0 * (rng.random(size) < 0.7),
            "grade": rng.integers(1, 5, size),
        }
    )
    signs = [trial["x"] > 57, trial["dose"] > 0.02, trial["site"].isin(["a", "c"]), trial["sex"] == "f"]
    signs += [trial["flag"] > 0, trial["grade"] > 2]
    gaps = rng.random((size, 6)) < [0.28, 0.05, 0.2, 0.05, 0.05, 0.05]
    first, second = (np.where(gaps[:, place], seed % 2, signs[place]) for place in (seed % 6, (seed + 2) % 6))
    arm = rng.choice(["old", "new"], size)
    y = rng.normal(size=size) + (arm == "new") * np.where(first & second, 3, -2)
    return trial.mask(gaps).assign(arm=arm, y=y, weight=rng.uniform(1, 4, size))


def meets(patient, condition):
    """As a reader would take the printed words."""
    name, test, rest = condition.split(" ", 2)
    value, wanted = patient[name], rest.removesuffix(" (or unknown)")
    if value is None:
        return "unknown" in rest
    if test == "is":
        return wanted == "known" or (value if isinstance(value, str) else f"{value:g}") in re.split(", | or ", wanted)
    return (value >= float(wanted)) == (test == "≥")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "fields",
    [
        {"method": "policy_tree"},
        {"method": "policy_tree", "options": {"depth": 3, "prune": False, "lean": False}, "weights": "weight"},
        {"method": "tree", "weights": "weight"},
        {"method": "logistic_mle", "interactions": "x:dose"},
    ],
)
def test_a_printed_rule_applied_by_hand_gives_the_stated_agreement(seed, fields):
    trial = untidy_trial(seed)
    model = rxrule.fit(trial, markers=list(trial)[:6], **SPEC | fields)
    found, patients = (
        model.evaluation.in_words,
        json.loads(trial.iloc[:, :6].to_json(orient="records", double_precision=15)),
    )
    reached = []
    for patient in patients:
        [leaf] = [leaf for leaf in found.branches if all(meets(patient, each) for each in leaf.conditions)]
        reached.append(leaf)
    by_hand = [leaf.recommendation for leaf in reached]
    assert (model.recommend(trial)["rule_choice"] == by_hand).mean() == pytest.approx(found.agreement)
    assert [reached.count(leaf) for leaf in found.branches] == [leaf.patients for leaf in found.branches]
    assert [model.path(patient).leaf for patient in patients[:100]] == reached[:100]
    assert found.exact == (fields["method"] == "policy_tree")
    assert found.agreement == 1 or not found.exact
    assert len(found.branches) > 1


def test_unknown_values_and_groups_of_levels_go_where_they_benefit():
    model = rxrule.fit(untidy_trial(0, 2000), markers="x,site", method="policy_tree", **SPEC)
    [treated] = [leaf for leaf in model.evaluation.in_words.branches if leaf.recommendation == "new"]
    assert set(treated.conditions) == {"x ≥ 57", "site is a or c"}
    assert treated.benefit["new"].lower < 3 < treated.benefit["new"].upper < 3.5


def test_a_path_asks_in_the_dictionarys_words_and_states_the_branch_for_an_unknown_value(tmp_path):
    columns = {"x": {"label": "Age", "unit": "years"}}
    trial = untidy_trial(0).assign(
        y=lambda trial: (trial["arm"] == "new") * np.where(trial["x"] < 60, -1, 1) + trial["weight"]
    )
    fields = {"markers": "x,sex", "method": "policy_tree", "columns": columns, "evaluation": "none"}
    rxrule.fit(trial, **SPEC | fields).save(tmp_path / "model")
    model = rxrule.load(tmp_path / "model")
    assert model.evaluation.in_words.text == "If Age < 60 years: old. If Age ≥ 60 years (or unknown): new."
    for age, answer in ((59.99, "no"), (60, "yes"), (None, "yes")):
        path = model.path({"x": age, "sex": "f"})
        assert [(step.question, step.answer, step.unknown) for step in path.steps] == [
            ("Age ≥ 60 years", answer, age is None)
        ]
        assert path.leaf.recommendation == model.answer({"x": age, "sex": "f"})["rule_choice"]
    with pytest.raises(rxrule.InputError, match='"x" must be'):
        model.path({"x": "old", "sex": "f"})


@pytest.mark.slow
def test_the_benefit_of_a_leaf_that_follows_noise_is_not_flattered():
    covered, fields = [], {"markers": "a,b,c,d", "method": "policy_tree", "options": {"prune": False}}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        trial = pd.DataFrame(rng.normal(size=(300, 5)), columns=list("abcdy")).assign(arm=["old", "new"] * 150)
        leaves = rxrule.fit(trial, **SPEC | fields).evaluation.in_words.branches
        covered += [leaf.benefit["new"].lower < 0 < leaf.benefit["new"].upper for leaf in leaves if leaf.benefit]
    assert np.mean(covered) > 0.88
