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
