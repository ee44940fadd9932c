import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.methods.auto import pruning


def fit(markers, binary):
    rng = np.random.default_rng(markers)
    table, arm = pd.DataFrame(rng.normal(size=(500, markers))).add_prefix("g"), rng.integers(0, 2, 500)
    outcome = table.g1 + arm * (table.g0 - table.g2 / 2) + rng.logistic(size=500)
    trial = table.assign(arm=arm, y=(outcome > 0).astype(int) if binary else outcome)
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "evaluation": "none"}
    return rxrule.fit(trial, markers=list(table), **spec)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_dropping_slight_markers_moves_new_patients_by_under_a_tenth_of_a_posterior_deviation(monkeypatch, binary):
    model = fit(300, binary)
    monkeypatch.setattr(pruning, "MOST_KEPT_WHOLE", 300)
    whole = fit(300, binary)
    assert {"g0", "g1"} <= set(model.needed_markers)
    assert len(model.needed_markers) < 0.9 * len(whole.needed_markers)
    model.check()

    patients = np.random.default_rng(1).normal(size=(1000, 300))
    (before, wide), (after, kept) = (each.rule.predict_with_uncertainty(patients) for each in (whole, model))
    tenth = 0.1 / whole.rule.deviations
    assert (np.abs(np.diff(after - before)) < tenth * wide.half_width).all()
    assert (np.abs(after - before) < tenth * np.ptp(wide.ends, axis=2) / 2).all()
    assert np.mean(kept.half_width / wide.half_width) == pytest.approx(1, abs=0.05)
