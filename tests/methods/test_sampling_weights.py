"""A sampling weight of 2 acts as two copies of the patient, wherever a method draws nothing at random by the row."""

from dataclasses import replace

import numpy as np
import pytest

from rxrule.methods.registry import METHODS
from tests.kernels.tree_problems import crossing_trial


def weighted_and_copied(seed, size):
    trial = crossing_trial(seed, size)
    # Weights that go with the outcome on treatment change which rule is best.
    copies = 1 + ((trial.arm == 1) & (trial.outcome == (trial.markers[:, 2] > 0)))
    weighted = replace(trial, sampling=replace(trial.sampling, weight=copies / copies.mean()))
    return trial, weighted, trial.take(np.repeat(np.arange(trial.size), copies))


def fit(name, trial, options):
    return METHODS[name].fit(trial, METHODS[name].options(**options), 0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("logistic_mle", {}),
        ("logistic_boosting", {"rounds": 5}),
        ("ipwe", {}),
        ("ipwe", {"centre": False}),
        ("aipwe", {}),
        ("owl", {"weights": "outcome", "lam": 0.01}),
        ("owl", {"solver": "pegasos", "n_iter": 20}),
    ],
)
def test_a_weight_of_two_gives_the_rule_of_two_copies(name, options):
    trials = weighted_and_copied(1, 120)
    fits = [fit(name, trial, options) for trial in trials]
    plain, weighted, copied = (fitted.rule.predict(trials[0].markers) for fitted in fits)
    assert weighted == pytest.approx(copied, abs=1e-4)
    assert weighted != pytest.approx(plain, abs=1e-2)
    for figure in {"criterion", "hinge", "value"} & fits[1].details.keys():
        assert fits[1].details[figure] == pytest.approx(fits[2].details[figure])


def test_tuning_chooses_as_it_does_for_two_copies():
    """Copies stay in one fold, so both trials are dealt the same folds."""
    options = {"tune": True, "rounds": 5, "cap": 5}
    plain, weighted, copied = zip(
        *(
            [fit("logistic_boosting", trial, options).details for trial in weighted_and_copied(seed, 300)]
            for seed in range(8)
        ),
        strict=True,
    )
    assert weighted == copied != plain
