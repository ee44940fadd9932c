import numpy as np
import pandas as pd
import pytest

from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec

random = np.random.default_rng(0)
ARM, EVENT, AMOUNT = np.arange(400) % 2, random.integers(0, 2, 400), random.normal(size=400)


def read(marker, outcome=EVENT, **fields):
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["x"]}
    return read_cohort(pd.DataFrame({"arm": ARM, "y": outcome, "x": marker}), parse_spec(spec | fields))


@pytest.mark.parametrize(
    ("marker", "cause"),
    [
        (np.arange(400), "identifier"),
        (random.permutation(400) * 3 + 1001, "identifier"),
        ([f"P{row}" for row in range(400)], "identifier"),
        (1 - EVENT, "repeats the `outcome`"),
        (np.where(EVENT, "dead", "alive"), "repeats the `outcome`"),
        (np.where(AMOUNT > 1, np.nan, EVENT), "repeats the `outcome`"),
        (ARM * 50, "repeats the `treatment`"),
        (pd.date_range("2020-01-01", periods=400), "dates"),
        (["14/03/2020", "15/03/2020"] * 200, "dates"),
        (["14MAR2020", "15MAR2020"] * 200, "dates"),
        (["1", "2", "<0.1", *["3"] * 397], 'row 3 has "<0.1"'),
        (["1,5", "2,5"] * 200, 'row 1 has "1,5"'),
    ],
)
def test_what_cannot_be_a_marker_is_refused(marker, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(marker)
    assert refusal.value.column == "x"


def test_a_measured_outcome_or_a_follow_up_time_in_other_units_is_refused():
    with pytest.raises(InputError, match="repeats the `outcome`"):
        read((32 + 1.8 * AMOUNT).round(2), AMOUNT)
    days = np.exp(AMOUNT) * 100
    frame = pd.DataFrame({"arm": ARM, "y": EVENT, "days": days, "years": days / 365})
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "event": 1, "markers": ["years"]}
    with pytest.raises(InputError, match="repeats the `time`"):
        read_cohort(frame, parse_spec(spec | {"time": "days", "horizon": 50}))


@pytest.mark.parametrize(
    "marker",
    [EVENT * 10 + AMOUNT, np.sort(random.integers(30, 80, 400)), random.choice(400_000, 400, False), np.ones(400)],
    ids=["separates the outcome", "sorted ages", "counts without a tie", "constant"],
)
def test_an_honest_marker_is_read(marker):
    np.testing.assert_array_equal(read(marker).cohort.values[:, 0], marker)


def test_the_limit_on_categories_can_be_set(monkeypatch):
    sites = random.integers(0, 5, 400)
    assert len(read(sites, categorical=["x"]).markers[0].levels) == 5
    monkeypatch.setenv("RXRULE_MAX_CATEGORIES", "4")
    with pytest.raises(InputError, match="RXRULE_MAX_CATEGORIES"):
        read(sites, categorical=["x"])
