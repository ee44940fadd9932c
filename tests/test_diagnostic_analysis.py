import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rxrule
from rxrule import InputError

MARKERS = ["protein", "grade", "site", "constant"]
QUICK = {"rounds": 10, "folds": 3}


def patients(size, seed):
    rng = np.random.default_rng(seed)
    case = rng.random(size) < 0.45
    return pd.DataFrame(
        {
            "status": np.where(case, "cancer", "benign"),
            "protein": np.where(rng.random(size) < 0.05, np.nan, np.exp(rng.normal(size=size) + case)),
            "grade": rng.binomial(3, 0.3 + 0.3 * case),
            "site": np.where(case & (rng.random(size) < 0.5), "head", rng.choice(["body", "head", "tail"], size)),
            "constant": 1.0,
        }
    )


def fit(frame, **changes):
    spec = {"method": "auc_boost", "outcome": "status", "event": "cancer", "markers": MARKERS, "options": QUICK}
    return rxrule.fit(frame, **spec | changes)


@pytest.fixture(scope="module")
def model():
    return fit(patients(320, 0))


def test_the_held_out_intervals_hold_the_accuracy_on_new_patients(model):
    new = patients(20_000, 1)
    scored, case, evaluation = model.score(new, extrapolate=True), new.status == "cancer", model.evaluation
    assert evaluation.verdict == "better_than_chance"
    for figure, truth in (
        (evaluation.auc, roc_auc_score(case, scored.score)),
        (evaluation.sensitivity, scored.positive[case].mean()),
        (evaluation.false_positive_rate, scored.positive[~case].mean()),
    ):
        assert figure.lower < truth < figure.upper < figure.lower + 1 / 3
    assert np.trapezoid(evaluation.roc.held_out, evaluation.roc.false_positive_rate) == pytest.approx(
        evaluation.auc.estimate, abs=0.01
    )


def test_the_stored_score_is_the_one_that_was_evaluated(model):
    frame = patients(320, 0)
    assert roc_auc_score(frame.status == "cancer", model.score(frame).score) == pytest.approx(
        model.evaluation.apparent.auc
    )


@pytest.mark.parametrize("method", ["pauc_boost", "auc_boost"])
def test_markers_filtered_from_noise_look_good_only_on_the_training_patients(method):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 1000))).add_prefix("gene")
    frame = noise.assign(status=["cancer", "benign"] * 40)
    evaluation = fit(frame, method=method, markers=noise.columns, options=QUICK | {"tune_rounds": False}).evaluation
    assert evaluation.apparent.pauc > 5 * evaluation.chance_pauc
    assert evaluation.auc.lower < 0.5 < evaluation.auc.upper
    assert evaluation.pauc.lower < evaluation.chance_pauc < evaluation.pauc.upper
    assert evaluation.verdict == "inconclusive"


def test_the_score_plots_add_up_to_the_score(model):
    protein, grade, site = model.card.score_plots
    assert [plot.shape for plot in (protein, grade, site)] == ["spline", "steps", "levels"]
    parts = protein.score[20], grade.score[np.searchsorted(grade.cuts, 2)], site.score[site.levels.index("tail")]
    answer = model.answer({"protein": protein.values[20], "grade": 2, "site": "tail"})
    assert answer["score"] == pytest.approx(sum(parts) + protein.lowest + grade.lowest + site.lowest)


def test_a_patient_needs_only_the_markers_in_use_and_may_send_the_rest(model):
    patient = {"protein": 2.0, "grade": 3, "site": "head"}
    assert model.patients.json_schema()["required"] == list(patient)
    checked = model.patients.read(
        [patient | {"constant": 7}, patient | {"age": 7}, {"protein": 2.0, "site": "head"}, patient | {"protein": None}]
    )
    same, *_, gap = model.as_objects(checked, intervals=False)
    assert same == model.answer(patient)
    assert {index: error.field for index, error in checked.errors.items()} == {1: "age", 2: "grade"}
    assert np.isfinite(gap["score"]) and "protein" in gap["warnings"][0]


def test_one_patient_gets_exactly_the_score_that_a_batch_gives(model):
    new = patients(40, 2).dropna()[MARKERS]
    assert [model.answer(row)["score"] for row in new.to_dict("records")] == model.score(new).score.tolist()


def test_a_saved_model_gives_the_same_scores_and_card(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, new = rxrule.load(tmp_path / "model"), patients(50, 3)
    assert loaded.card == model.card
    assert loaded.score(new).equals(model.score(new))


def test_the_score_depends_on_neither_the_threads_nor_the_evaluation(model):
    assert fit(patients(320, 0), threads=1).card == model.card
    unevaluated = fit(patients(320, 0), evaluation="none")
    assert (unevaluated.card.cut_off, unevaluated.card.score_plots) == (model.card.cut_off, model.card.score_plots)
    assert (unevaluated.evaluation.verdict, unevaluated.evaluation.auc) == ("not_evaluated", None)


def test_a_product_of_markers_is_found_and_both_are_asked_for():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=["a", "b", "c"])
    frame["status"] = np.where(frame.b * frame.c > 0, "cancer", "benign")
    spec = {"markers": ["a", "b", "c"], "interactions": ["a:b", "b:c"], "options": QUICK | {"keep": 1}}
    product = fit(frame[:200], evaluation="none", **spec)
    assert [marker.name for marker in product.card.markers] == ["b", "c"]
    assert roc_auc_score(frame.status[200:] == "cancer", product.score(frame[200:][["b", "c"]]).score) > 0.99


def test_with_no_useful_marker_nobody_is_positive(tmp_path):
    fit(patients(60, 0), markers=["constant"]).save(tmp_path / "model")
    empty = rxrule.load(tmp_path / "model")
    assert (empty.answer({})["score"], empty.answer({"constant": 1})["positive"]) == (0, False)
    assert (empty.evaluation.auc.estimate, empty.evaluation.verdict) == (0.5, "inconclusive")


def test_an_empty_marker_is_set_aside_with_a_warning_unless_it_is_the_only_one():
    frame = patients(60, 0).assign(probe=np.nan)
    assert '"probe"' in fit(frame, markers=["probe", "grade"], evaluation="none").card.warnings[0]
    with pytest.raises(InputError, match="empty"):
        fit(frame, markers=["probe"])


def test_wholly_separated_groups_keep_an_interval_of_some_width():
    frame = patients(40, 0).assign(
        grade=lambda rows: 2.0 * (rows.status == "cancer") + (rows.index % 8 == 1) * (rows.status == "cancer")
    )
    separated = fit(frame, markers=["grade"])
    assert 0.7 < separated.evaluation.auc.lower < 0.95 < separated.evaluation.auc.estimate
    assert separated.score(frame).positive.tolist() == (frame.grade >= 2).tolist()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"options": {"window": [0.2, 0.1]}}, "options"),
        ({"options": {"false_positive_rate": 0.01}}, "options.false_positive_rate"),
        ({"options": {"discrete": ["age"]}}, "options.discrete"),
        ({"options": {"continuous": ["site"]}}, "options.continuous"),
        ({"where": {"status": ["cancer"]}}, "outcome"),
        ({"event": None}, "event"),
    ],
)
def test_what_cannot_work_is_refused_by_field(changes, field):
    with pytest.raises(InputError) as refusal:
        fit(patients(60, 0), **changes)
    assert refusal.value.field == field


def test_24481_genes_with_gaps_come_down_to_a_few(data_folder):
    frame = pd.read_csv(data_folder / "vantveer_97_all_24481genes.csv.xz")
    spec = {"outcome": "metastases", "markers": frame.columns[12:], "where": {"set": ["train"]}, "evaluation": "none"}
    genes = rxrule.fit(frame, method="pauc_boost", **spec)
    assert len(genes.card.spec.markers) == 24_481
    assert 1 <= len(genes.card.markers) <= 10
    assert np.isfinite(genes.score(frame[[marker.name for marker in genes.card.markers]]).score).all()
