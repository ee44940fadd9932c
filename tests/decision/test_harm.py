import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.methods.registry import METHODS
from tests.decision.trials import HARM, SPEC, net_benefit, risks, treated, trial

QUICK = SPEC | {"method": "logistic_mle", "repeats": 2}
NEW = trial(10_000, seed=1)


@pytest.fixture(scope="module")
def model():
    return rxrule.fit(trial(), **QUICK, harm=HARM)


@pytest.mark.parametrize(
    ("method", "share"),
    [("logistic_mle", 0.95), pytest.param("auto", 0.95, marks=pytest.mark.slow), ("policy_tree", 0.65)],
)
@pytest.mark.parametrize("budget", [None, 0.25])
def test_the_rule_nears_the_best_and_its_gain_is_in_the_interval(method, share, budget):
    model = rxrule.fit(trial(), **QUICK | {"method": method}, harm=HARM, budget=budget)
    benefit, given = net_benefit(NEW, 2), treated(model, NEW)
    assert benefit[given].sum() > share * np.sort(benefit.clip(0))[-int((budget or 1) * len(NEW)) :].sum()
    gain = model.evaluation.gain["none"]
    assert model.evaluation.verdict == "rule_helps" and gain.lower < np.mean(benefit * given) < gain.upper


def test_each_outcome_is_what_a_fit_to_it_alone_gives(model):
    strokes, bleeds = (rxrule.fit(trial(), **QUICK | {"outcome": name}) for name in ("stroke", "bleed"))
    patient = {"x": 0.5, "z": 1.5, "group": "b"}
    answer, first, second = (each.answer(patient) for each in (model, strokes, bleeds))
    assert (answer["expected"], answer["interval"]) == (first["expected"], first["interval"])
    assert answer["harm"] == pytest.approx(second["expected"])
    assert answer["net_benefit"] == pytest.approx(first["benefit"] + 2 * second["benefit"]) == answer["score"]
    assert (answer["recommendation"], first["recommendation"]) == ("none", "drug")
    assert model.recommend(patient)["harm_drug"][0] == answer["harm"]["drug"]
    assert model.evaluation.effect == strokes.evaluation.effect
    assert model.evaluation.harm.value_by_arm == bleeds.evaluation.value_by_arm
    pd.testing.assert_frame_equal(model.doubly_robust_scores(), strokes.doubly_robust_scores())


def test_the_figures_subtract(model):
    found = model.evaluation
    assert found.net_value.estimate == pytest.approx(found.value.estimate + 2 * found.harm.value.estimate)
    for arm, gain in found.gain.items():
        assert gain.estimate == pytest.approx(found.net_value_by_arm[arm].estimate - found.net_value.estimate)


def test_the_weight_is_in_the_units_of_benefit():
    frame = trial(600).assign(days=lambda frame: 50 - 30 * frame.stroke + frame.z)
    spec = QUICK | {"outcome": "days", "outcome_is": "good"}
    days = rxrule.fit(frame, **spec, harm=HARM | {"weight": 60}, budget=0.3)
    hours = rxrule.fit(frame.assign(days=24 * frame.days), **spec, harm=HARM | {"weight": 24 * 60}, budget=0.3)
    np.testing.assert_array_equal(treated(days, NEW), treated(hours, NEW))
    assert hours.evaluation.gain["none"].lower == pytest.approx(24 * days.evaluation.gain["none"].lower)
    second = trial(600, seed=2).assign(days=lambda frame: 50 - 90 * frame.stroke + frame.z)
    assert days.validate(second).evaluation.share["drug"] == pytest.approx(treated(days, second).mean())


def test_a_saved_model_answers_and_validates_alike(model, tmp_path):
    model.save(tmp_path / "model.rxrule")
    loaded = rxrule.load(tmp_path / "model.rxrule")
    pd.testing.assert_frame_equal(loaded.recommend(NEW[:200]), model.recommend(NEW[:200]))
    second = NEW[:3000].rename(columns={"bleed": "haemorrhage"})
    gain = loaded.validate(second, harm=HARM | {"outcome": "haemorrhage"}).evaluation.gain["none"]
    assert gain.lower < np.mean(net_benefit(NEW, 2) * treated(model, NEW)) < gain.upper
    with pytest.raises(rxrule.InputError, match="belongs to the model"):
        loaded.validate(NEW, harm=HARM | {"weight": 1})


@pytest.mark.slow
def test_a_comparison_counts_the_harm_and_shows_what_a_flowchart_gives_up(model):
    tree, best = (rxrule.fit(trial(), **QUICK | {"method": name}, harm=HARM) for name in ("policy_tree", "auto"))
    found = rxrule.compare({"auto": best, "tree": tree})
    assert found.pairs[0].gain.estimate > 0
    assert found.models["tree"].gain["none"].estimate == pytest.approx(tree.evaluation.gain["none"].estimate, abs=0.005)
    with pytest.raises(rxrule.InputError, match="harm"):
        rxrule.compare({"with": model, "without": rxrule.fit(trial(), **QUICK)})


def test_the_estimators_score_is_net_of_the_harm():
    def parts(frame):
        return {"X": frame[SPEC["markers"]], "y": frame[["stroke", "bleed"]], "treatment": frame.arm}

    fields = {name: value for name, value in QUICK.items() if name not in ("markers", "treatment")}
    rule = rxrule.TreatmentRule(**fields, harm=HARM, extrapolate=True).fit(**parts(trial()))
    stroke, bleed = risks(NEW)
    truth = (stroke + 2 * bleed)[np.arange(len(NEW)), 1 * treated(rule.model_, NEW)].mean()
    assert rule.score(**parts(NEW)) == pytest.approx(-truth, abs=0.025)


def test_an_unknown_harm_is_not_taken_for_none():
    frame = trial(4000)
    frame["bleed"] = frame.bleed.mask((frame.z > 0) & (frame.index % 2 == 0))
    model = rxrule.fit(frame, **QUICK, harm=HARM | {"outcome": "BLEED"})
    assert model.evaluation.harm.value_by_arm["drug"].estimate == pytest.approx(risks(NEW)[1][:, 1].mean(), abs=0.02)
    assert any("is unknown for" in warning for warning in model.card.warnings)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_weighs_a_harm_unless_it_predicts_no_benefit(method):
    spec = SPEC | {"method": method, "evaluation": "none"}
    if method in ("ipwe", "aipwe", "owl"):
        assert not rxrule.fit(trial(150), **spec).rule.gives_outcomes
        with pytest.raises(rxrule.InputError, match="predicts no benefit"):
            rxrule.fit(trial(150), **spec, harm=HARM)
    else:
        answers = rxrule.fit(trial(150), **spec, harm=HARM).recommend(trial(150))
        assert ((answers["net_benefit"] > 1e-9) == (answers["rule_choice"] == "drug")).all()


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ({"outcome": "bleed"}, "give `outcome`, `weight`"),
        (HARM | {"weight": -1}, "greater than or equal to 0"),
        (HARM | {"outcome": "absent"}, "absent"),
        (HARM | {"outcome": "grade"}, "`harm.event`"),
        (HARM | {"outcome": "never"}, "same outcome"),
        (HARM | {"outcome": "on_drug"}, "every arm"),
        (HARM | {"outcome": "z"}, "Name it once"),
    ],
)
def test_a_harm_that_cannot_be_weighed_is_refused(harm, words):
    frame = trial(200).assign(grade=np.arange(200) % 3, never=0, on_drug=lambda f: f.bleed.where(f.arm == "drug"))
    with pytest.raises(rxrule.InputError, match=words) as refusal:
        rxrule.fit(frame, **QUICK, harm=harm)
    assert refusal.value.field == "harm"


@pytest.mark.parametrize("method", ["logistic_mle", "policy_tree"])
@pytest.mark.parametrize(
    "fields",
    [
        {"time": "months", "horizon": 8, "event": 1},
        {"time": "months", "horizon": 8, "event": 1, "measure": "restricted_mean"},
        {"outcome": "fits", "outcome_type": "count", "exposure": "months"},
        {"outcome": "grade", "outcome_type": "ordinal", "order": [0, 1, 2]},
        {"cluster": "family", "weights": "sampled"},
        {"propensity": "estimate"},
    ],
    ids=lambda fields: "-".join(fields),
)
def test_every_kind_of_trial_keeps_to_the_budget_and_its_figures_subtract(method, fields):
    rng, frame = np.random.default_rng(0), trial(500)
    frame = frame.assign(months=rng.uniform(1, 20, 500), family=frame.index // 2, sampled=rng.uniform(1, 3, 500))
    frame = frame.assign(fits=rng.poisson(frame.months * (0.1 + frame.stroke)), grade=frame.stroke + frame.index % 2)
    frame["bleed"] = frame.bleed.mask((frame.arm == "drug") & (frame.index % 5 == 0))
    model = rxrule.fit(frame, **QUICK | {"method": method} | fields, harm=HARM | {"weight": 0.5}, budget=0.2)
    found, weight = model.evaluation, frame.sampled if "weights" in fields else None
    assert np.average(treated(model, frame), weights=weight) <= found.share["drug"] + 1e-9 <= 0.2 + 2e-9
    difference = found.net_value.estimate - found.net_value_by_arm["none"].estimate
    assert found.gain["none"].estimate == pytest.approx(np.sign(model.card.data.outcome.slope) * difference)
