import numpy as np
import pytest

import rxrule
from rxrule.cohort.cohort import learn
from rxrule.evaluation.bootstrap import OPTIMISM, THETA, Resampling
from rxrule.evaluation.measures import apparent, measure
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.model.file import to_bytes
from tests.support import make_trial, regression_rule, scenario_trial

TSDATA = {"treatment": "trt", "control": 0, "outcome": "event", "outcome_is": "bad", "method": "logistic_mle"}
NAMES = (
    *("theta", "theta_model", "share_negative", "benefit_negative", "benefit_negative_model"),
    *("benefit_positive", "benefit_positive_model", "variance", "total_gain"),
)


@pytest.mark.parametrize(
    ("marker", "printed"),
    [
        ("Y1", "0.01321 0.01039 0.461 0.02865 0.02253 0.08867 0.09846 0.007416 0.06579"),
        ("Y2", "0.090 0.099 0.377 0.238 0.262 0.203 0.211 0.080 0.224"),
    ],
)
def test_the_measures_equal_treatment_selections_to_every_printed_digit(data_folder, marker, printed):
    """evaluate(trtsel(event ~ marker * trt, "trt", tsdata)), from the TreatmentSelection tutorial."""
    found = rxrule.fit(data_folder / "tsdata.csv", markers=marker, evaluation="none", **TSDATA).evaluation.apparent
    for name, text in zip(NAMES, printed.split(), strict=True):
        assert f"{getattr(found, name):.{len(text) - 2}f}" == text, name


def test_the_coefficient_table_is_in_the_datas_own_units(data_folder):
    table = rxrule.fit(data_folder / "tsdata.csv", markers="Y1", evaluation="none", **TSDATA).card.details[
        "coefficients"
    ]
    found = {(row["term"], row["arm"]): row["estimate"] for row in table}
    expected = {("intercept", None): -2.51814383, ("intercept", "1"): 0.48938620, ("Y1", None): 0.04760056}
    assert found == pytest.approx(expected | {("Y1", "1"): -0.02318881}, abs=1e-8)


def test_a_rule_that_treats_everyone_has_theta_zero_and_no_negatives():
    trial = make_trial(np.arange(8.0), [0, 1] * 4, [0, 1, 1, 1, 0, 0, 0, 1])
    found = apparent(measure(trial, np.ones(8, int), None, 1), trial)
    assert (found.theta, found.benefit_negative, found.benefit_positive) == (0, None, 0.5)


def test_the_optimism_is_efrons_by_brute_force():
    frame, spec = scenario_trial(size=150)
    cohort = prepare(frame, parse_spec(spec)).cohort
    whole, seen = learn(cohort).trial(cohort), []

    def learner(trial):
        seen.append((trial, regression_rule(trial)))
        return seen[-1][1]

    def theta(rows):
        trial, rule = seen[0]
        risks = rule.predict((rows.filter(like="Y").to_numpy() - trial.columns.centre) / trial.columns.scale)
        spared = rows[risks[:, 1] <= risks[:, 0]]
        return spared.groupby("T")["D"].mean().diff().iloc[1] * len(spared) / len(rows)

    draw = Resampling(cohort, whole, learner, 1, 0, 0).resample(0)
    assert draw[OPTIMISM, THETA] == pytest.approx(theta(frame.iloc[seen[0][0].sampling.original]) - theta(frame))


def test_the_bootstrap_takes_the_flattery_out_of_a_useless_rule():
    rng = np.random.default_rng(0)
    flattering, corrected = [], []
    for seed in range(12):
        frame, spec = scenario_trial(size=200, seed=seed)
        frame = frame.assign(D=rng.integers(0, 2, 200), **{f"Y{j}": rng.standard_normal(200) for j in range(4, 9)})
        spec |= {"markers": [f"Y{j}" for j in range(1, 9)], "method": "logistic_mle", "repeats": 2}
        found = rxrule.fit(frame, evaluation="bootstrap", resamples=30, **spec).evaluation.bootstrap
        flattering.append(found.theta.estimate)
        corrected.append(found.theta_corrected.estimate)
    assert np.mean(flattering) > 0.05
    assert abs(np.mean(corrected)) < np.mean(flattering) / 2


@pytest.mark.usefixtures("threads_at_any_size")
def test_chunks_run_anywhere_and_in_any_order_give_the_same_model():
    frame, spec = scenario_trial(size=120)
    spec |= {"method": "logistic_mle", "evaluation": "double_bootstrap", "resamples": 20, "inner_resamples": 5}
    count = prepare(frame, parse_spec(spec)).chunks
    chunks = [prepare(frame, parse_spec(spec)).run_chunk(number) for number in reversed(range(count))][::-1]
    steps = []
    alone = rxrule.fit(frame, threads=2, progress=steps.append, **spec)
    assert count > 1
    assert to_bytes(prepare(frame, parse_spec(spec)).finish(chunks, threads=1)) == to_bytes(alone)
    assert steps == sorted(steps)
    assert steps[-1] == pytest.approx(1)
    found = alone.evaluation.bootstrap
    assert found.theta_corrected.lower < found.theta_corrected.estimate < found.theta.estimate
