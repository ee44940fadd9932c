from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from rxrule.methods import aipwe, ipwe
from rxrule.simulation.scenarios import SCENARIOS
from tests.support import make_trial


def fit(module, trial, **options):
    return module.METHOD.fit(trial, module.METHOD.options(**options), 0)


def draw(scenario=1, seed=0):
    frame = SCENARIOS[scenario].draw(500, np.random.default_rng(seed))
    return frame.filter(like="Y").to_numpy(), frame["T"].to_numpy(), frame["D"].to_numpy()


def risk_under(treat, arm, event, risks):
    """Equation 3 of the paper; with `risks` of 0 it is equation 2."""
    model = np.where(treat, risks[1], risks[0])
    return np.mean(model + (arm == treat) * (event - model) / np.where(arm, arm.mean(), 1 - arm.mean()))


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("criterion", ["printed", "centred", "augmented"])
def test_the_stored_rule_attains_the_reported_criterion_and_beats_the_logistic_rule(criterion, tied):
    markers, arm, event = draw(5)
    markers = markers.round() if tied else markers
    trial, design = make_trial(markers, arm, 1 - event), sm.add_constant(markers)
    logistic = [sm.Logit(event[arm == each], design[arm == each]).fit(disp=False).predict(design) for each in (0, 1)]
    fitted, risks = {
        "printed": (fit(ipwe, trial, centre=False), (0, 0)),
        "centred": (fit(ipwe, trial), (event.mean(), event.mean())),
        "augmented": (fit(aipwe, trial), logistic),
    }[criterion]
    score = fitted.rule.predict(trial.markers)[:, 1]
    attained = risk_under(score > 0, arm, event, risks)
    assert 1 - fitted.details["criterion"] == pytest.approx(attained, abs=1e-7)
    assert attained <= risk_under(logistic[1] < logistic[0], arm, event, risks) + 1e-9
    assert np.abs(score).min() > 1e-7


def test_a_redundant_column_gets_no_coefficient_and_its_level_can_still_be_singled_out():
    level, arm = np.arange(300) % 3, np.arange(300) // 150
    trial = make_trial(np.eye(3)[level], arm, arm == (level == 0))
    trial = replace(trial, columns=replace(trial.columns, redundant=np.array([True, False, False])))
    fitted = fit(ipwe, trial)
    assert fitted.details["coefficients"]["Y1"] == 0
    assert ((fitted.rule.predict(trial.markers)[:, 1] > 0) == (level == 0)).all()


def test_too_many_markers_are_screened_with_a_warning_unless_the_caller_sets_the_number():
    markers, arm, event = draw()
    trial = make_trial(np.c_[np.random.default_rng(1).normal(size=(500, 57)), markers], arm, 1 - event)
    screened, whole = fit(aipwe, trial), fit(aipwe, trial, most_columns=60, chains=1)
    assert np.count_nonzero(screened.rule.coefficients[1:]) == min(event.sum(), (1 - event).sum()) // 10
    assert screened.details["coefficients"]["Y58"] > 0
    assert "most_columns" in screened.warnings[0]
    assert (whole.details["columns_searched"], whole.warnings) == (60, ())


@pytest.mark.parametrize(("module", "theta", "misclassified"), [(ipwe, 0.1076, 0.1261), (aipwe, 0.1134, 0.0996)])
def test_scenario_1_is_no_worse_than_table_2_of_the_paper(module, theta, misclassified):
    new_patients, results = SCENARIOS[1].test_set(4096), []
    for seed in range(100):
        markers, arm, event = draw(1, seed)
        details = fit(module, make_trial(markers, arm, 1 - event)).details
        treat = details["intercept"] + new_patients.markers.to_numpy() @ list(details["coefficients"].values()) > 0
        results.append((new_patients.best_theta - new_patients.theta(treat), new_patients.misclassified(treat)))
    at_least = np.mean(results, axis=0) - 2 * np.std(results, axis=0) / np.sqrt(len(results))
    assert (at_least < [0.1268 - theta, misclassified]).all()
