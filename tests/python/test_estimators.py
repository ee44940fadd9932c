import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import rxrule
from rxrule import DiagnosticClassifier, InputError, TreatmentRule

QUICK = {"method": "logistic_mle", "repeats": 2}


def crossing(size, seed=0):
    """Arm 1 adds 2 × the first marker, so the best rule's value is 10 + 2 / √(2π)."""
    rng = np.random.default_rng(seed)
    markers, arm = rng.normal(size=(size, 3)), rng.integers(2, size=size)
    return markers, 10 + markers[:, 1] + 2 * arm * markers[:, 0] + rng.normal(size=size), arm


def test_a_fold_is_scored_though_it_alone_holds_a_gap_and_high_values():
    markers, outcome, arm = crossing(600)
    markers[300:, 1] *= 5
    markers[-1, 2] = np.nan
    rule = TreatmentRule(outcome_is="good", control=0, evaluation="none", **QUICK)
    rule.fit(markers[:300], outcome[:300], treatment=arm[:300])
    assert rule.score(markers[300:], outcome[300:], treatment=arm[300:]) == pytest.approx(10.8, abs=0.4)
    with pytest.raises(InputError, match="extrapolate"):
        rule.predict(markers[300:-1])


def test_the_estimator_is_the_model_that_fit_gives(trial, model):
    markers = trial[model.card.spec.markers]
    rule = clone(TreatmentRule(outcome_is="bad", control="hormone_therapy", **QUICK))
    rule.fit(pl.from_pandas(markers), trial["recurrence"], treatment=trial["arm"])
    answers = model.recommend(trial)
    assert rule.model_.evaluation == model.evaluation
    assert rule.predict(markers).tolist() == answers["recommendation"].tolist()
    assert rule.effect(markers) == pytest.approx(answers["benefit"].to_numpy())


@pytest.mark.parametrize("arms", [[0, 1], [True, False], [0.5, -0.5], [2.0, 10.0], ["usual care", "Drug"]], ids=str)
def test_arms_come_back_as_they_were_given(arms):
    markers, outcome, arm = crossing(300)
    given = np.array(arms)[arm]
    rule = TreatmentRule(outcome_is="good", control=arms[0], evaluation="none", **QUICK)
    predicted = rule.fit(markers, outcome, treatment=given).predict([[-2, 0, 0], [2, 0, 0]]).tolist()
    assert [(each, type(each)) for each in predicted] == [(each, type(each)) for each in arms]


def test_rows_are_matched_by_position_whatever_their_index():
    markers, outcome, arm = crossing(200)
    rule = TreatmentRule(outcome_is="good", control=0, evaluation="none", **QUICK)
    expected = rule.fit(markers, outcome, treatment=arm).effect(markers)
    rule.fit(pd.DataFrame(markers), pd.Series(outcome, range(200, 0, -1)), treatment=pd.Series(arm, [7] * 200))
    assert rule.effect(markers) == pytest.approx(expected)


@pytest.mark.parametrize(("direction", "sign"), [("good", 1), ("bad", -1)])
@pytest.mark.parametrize("threshold", [0, 1])
def test_the_score_is_the_true_value_of_the_rule_with_more_being_better(direction, sign, threshold):
    (markers, outcome, arm), (new, new_outcome, new_arm) = crossing(500), crossing(6000, seed=1)
    rule = TreatmentRule(outcome_is=direction, control=0, threshold=threshold, evaluation="none", **QUICK)
    rule.fit(markers, sign * outcome, treatment=arm)
    truth = np.mean(10 + new[:, 1] + rule.predict(new) * (2 * new[:, 0] - threshold))
    assert rule.score(new, sign * new_outcome, treatment=new_arm) == pytest.approx(truth, abs=0.06)


def test_it_ends_a_pipeline_and_is_tuned_with_the_treatment_routed():
    markers, outcome, arm = crossing(400)
    pipeline = make_pipeline(StandardScaler(), TreatmentRule(outcome_is="good", control=0, evaluation="none", **QUICK))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, {"treatmentrule__threshold": [20, 0]}, cv=2, error_score="raise")
        search.fit(markers, outcome, treatment=arm)
    assert search.cv_results_["mean_test_score"] == pytest.approx([10, 10.8], abs=0.25)


def test_a_table_as_y_holds_the_follow_up(data_folder):
    trial, markers = pd.read_csv(data_folder / "byar_prca.csv"), ["age", "bm"]
    spec = {"control": 0, "outcome": "cens", "event": 1, "outcome_is": "bad", "time": "survtime", "horizon": 36} | QUICK
    rule = TreatmentRule(**spec).fit(trial[markers], trial[["cens", "survtime", "rx"]], treatment=trial["rx"])
    assert rule.model_.card == rxrule.fit(trial, treatment="rx", markers=markers, **spec).card


def test_what_cannot_be_guessed_is_asked_for():
    markers, outcome, arm = crossing(100)
    rule = TreatmentRule(outcome_is="good", control=0)
    table = pd.DataFrame({"x": markers[:, 0], "arm": arm})
    for call, field in (
        (lambda: rule.fit(markers, outcome), "treatment"),
        (lambda: rule.fit(markers, outcome, treatment=arm[:50]), "treatment"),
        (lambda: rule.fit(table, outcome, treatment=table["arm"]), "X"),
        (lambda: TreatmentRule(control=0).fit(markers, outcome, treatment=arm), "outcome_is"),
        (lambda: DiagnosticClassifier().fit(markers, arm + 1), "event"),
    ):
        with pytest.raises(InputError) as refusal:
            call()
        assert refusal.value.field == field


@pytest.mark.parametrize(
    ("case", "control", "event"), [(1, 0, None), ("Yes", "no", None), ("cancer", "well", "cancer")]
)
def test_the_classifier_finds_cases_however_they_sort(case, control, event):
    markers, _, _ = crossing(200)
    is_case = markers[:, 0] + np.random.default_rng(1).normal(size=200) > 0.5
    classes = np.where(is_case, case, control)
    classifier = DiagnosticClassifier(event=event, evaluation="none").fit(markers, classes)
    positive = classifier.predict(markers) == case
    assert positive[~is_case].mean() < 0.15 < 0.3 < positive[is_case].mean()
    assert roc_auc_score(classes, classifier.decision_function(markers)) > 0.75
    assert (classifier.classes_[1 * (classifier.decision_function(markers) > 0)] == classifier.predict(markers)).all()


def test_the_classifier_is_cross_validated_on_a_real_study(data_folder):
    study = pd.read_csv(data_folder / "wieand_pancreas.csv")
    classifier = DiagnosticClassifier(evaluation="none", extrapolate=True)
    areas = cross_val_score(classifier, study[["ca199", "ca125"]], study["status"], scoring="roc_auc", cv=3)
    assert areas.mean() == pytest.approx(roc_auc_score(study["status"], study["ca199"]), abs=0.07)


class RuleForChecks(TreatmentRule):
    """scikit-learn's checks pass no treatment, so this gives the arms in turn."""

    def fit(self, X, y):
        return super().fit(X, y, treatment=self._arms(y))

    def score(self, X, y):
        return super().score(X, y, treatment=self._arms(y))

    @staticmethod
    def _arms(y):
        return [0] if y is None else np.arange(len(np.asarray(y))) % 2


class ClassifierForChecks(DiagnosticClassifier):
    """The checks' classes have any labels, so this names the last as the event."""

    def _trial(self, markers, y):
        table, spec = super()._trial(markers, y)
        return table, spec | {"event": [table[spec["outcome"]].max()]}


# The kernels take only NumPy's arrays; and the others want scikit-learn's own words for a study that is too small.
NOT_APPLICABLE = {"check_array_api_input", "check_fit2d_1sample", "check_fit2d_1feature"}
CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{check.func.__name__}")
    for each in (
        RuleForChecks(
            outcome_is="good",
            control=0,
            outcome_type="continuous",
            evaluation="none",
            independent=True,
            extrapolate=True,
            **QUICK,
        ),
        ClassifierForChecks(evaluation="none", extrapolate=True, options={"false_positive_rate": 0.2, "rounds": 5}),
    )
    for estimator, check in estimator_checks_generator(each)
    if check.func.__name__ not in NOT_APPLICABLE
]


@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
