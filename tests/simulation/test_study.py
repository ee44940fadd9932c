import numpy as np
import pandas as pd
import pytest

from rxrule.cli.main import main
from rxrule.simulation.published import BEST_THETA, METHOD_ORDER, TABLES
from rxrule.simulation.scenarios import SCENARIOS
from rxrule.simulation.study import run_study


def study(methods, scenarios, replicates):
    trials = run_study({name: {} for name in methods}, sizes=[500], scenarios=scenarios, replicates=replicates)
    return pd.DataFrame([score for trial in trials for score in trial]).groupby(["scenario", "method"])["misclassified"]


def published_rate(scenario, method):
    return TABLES[500, scenario][2][METHOD_ORDER.index(method)]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_best_theta_is_the_published_one(scenario):
    assert SCENARIOS[scenario].test_set(2**17).best_theta == pytest.approx(BEST_THETA[scenario], abs=1.5e-4)


@pytest.mark.slow
def test_the_logistic_columns_agree_with_table_2():
    for place, rates in study(["logistic_mle", "logistic_boosting"], [1, 6, 7], 30):
        assert abs(rates.mean() - published_rate(*place)) < 3 * rates.sem() + 0.002, place


def test_no_other_column_is_worse_than_table_2():
    for place, rates in study(METHOD_ORDER[2:], [1, 6], 8):
        assert rates.mean() < published_rate(*place) + 3 * rates.sem(), place


def test_the_command_prints_our_figures_beside_the_published_ones(capsys, tmp_path):
    words = "simulate --methods logistic_mle owl --scenarios 4 --sizes 100 500 --replicates 3"
    main([*words.split(), "--csv", str(tmp_path / "scores.csv")])
    scores = pd.read_csv(tmp_path / "scores.csv").query("size == 500 and method == 'logistic_mle'")
    assert f"| 4 | θ | {np.mean(scores['theta']):.4f} (0.0574) |" in capsys.readouterr().out
