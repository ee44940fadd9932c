"""What a model shows and hands over in a notebook."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rxrule


def test_results_are_short_at_a_prompt_and_name_what_they_leave_out(model):
    evaluation, gain = model.evaluation, model.evaluation.gain["chemotherapy"]
    assert len(repr(evaluation)) < 700
    assert "verdict='rule_helps'" in str(evaluation)
    assert "ranking=..." in repr(evaluation)
    assert repr(gain) == f"Estimate(estimate={gain.estimate:.4g}, lower={gain.lower:.4g}, upper={gain.upper:.4g})"


def test_a_model_shows_its_summary_tables_and_figures(model):
    assert "Choose for each patient by the rule" in model._repr_html_()
    difference = model.evaluation.effect["chemotherapy"].difference.estimate
    assert np.isclose(model.tables()["effect"].to_numpy(), 100 * difference).any()
    assert isinstance(model.figures()["gain"], Figure)


def test_progress_is_a_bar_or_a_function(trial, spec, capsys):
    rxrule.fit(trial, **spec, progress=True)
    assert "100%" in capsys.readouterr().err
    seen = []
    rxrule.fit(trial, **spec, progress=seen.append)
    assert (seen[-1], capsys.readouterr().err) == (1, "")


def test_an_explanation_is_the_change_from_a_typical_value(trial, model):
    patient = trial.iloc[3]
    explained = model.explain(patient)
    assert explained["effect"].abs().is_monotonic_decreasing
    for marker, row in explained.iterrows():
        other = model.recommend(patient.to_dict() | {marker: row["typical"]})["benefit"].item()
        assert row["effect"] == pytest.approx(model.answer(patient)["benefit"] - other)
    with pytest.raises(rxrule.InputError, match="one patient, not 2"):
        model.explain(trial.head(2))


@pytest.mark.parametrize("direction", ["good", "bad"])
def test_the_scores_belong_to_their_rows_and_average_to_each_arms_value(direction):
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"x": rng.normal(size=300), "arm": rng.choice(["a", "b", "c"], 300)})
    trial["y"] = 50 + 5 * trial["x"] + 3 * (trial["arm"] == "b") + rng.normal(size=300)
    trial.index = [f"patient {number}" for number in rng.permutation(300)]
    spec = {"treatment": "arm", "control": "b", "outcome": "y", "markers": ["x"], "where": {"x": {">": -1}}}
    model = rxrule.fit(trial, **spec, outcome_is=direction, threshold=2, method="logistic_mle", repeats=2)
    scores = model.doubly_robust_scores()
    assert scores.index.equals(trial.index[trial["x"] > -1])
    assert scores.mean().to_dict() == pytest.approx({a: v.estimate for a, v in model.evaluation.value_by_arm.items()})
    # For an arm that the patient did not have, the score is the predicted outcome.
    others = trial.loc[scores.index].query("arm != 'b'")
    assert scores.loc[others.index, "b"].to_numpy() == pytest.approx((53 + 5 * others["x"]).to_numpy(), abs=1.5)


def test_no_score_is_saved_or_made_up(trial, spec, model, tmp_path):
    model.save(tmp_path / "model.rxrule")
    for without in (rxrule.load(tmp_path / "model.rxrule"), rxrule.fit(trial, **spec, evaluation="none")):
        with pytest.raises(rxrule.InputError, match="Refit"):
            without.doubly_robust_scores()
