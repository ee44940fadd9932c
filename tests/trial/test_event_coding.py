import numpy as np
import pandas as pd
import pytest

from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.trial.files import load_table

random = np.random.default_rng(0)
TRIAL = pd.DataFrame({"arm": np.arange(200) % 2, "x": random.normal(size=200), "t": random.uniform(1, 20, 200)})
HAD_EVENT = random.random(200) < 0.6
SPEC = {"treatment": "arm", "control": 0, "outcome_is": "bad", "markers": ["x"], "time": "t", "horizon": 10}


def events(status, name="status", **fields):
    reading = read_cohort(TRIAL.assign(**{name: status}), parse_spec(SPEC | {"outcome": name} | fields))
    return sum(arm.events for arm in reading.summary.arms.values())


@pytest.mark.parametrize(
    ("status", "fields", "remedy"),
    [
        (HAD_EVENT + 1, {"event": [1, 2]}, "out of `event`"),
        (np.where(HAD_EVENT, "dead", None), {"event": "dead"}, "give them a value"),
        (HAD_EVENT * 1, {"event": 1, "missing": {"status": [0]}}, "not under `missing`"),
        (HAD_EVENT * 1, {"event": 1, "where": {"status": [1]}}, "out of `where`"),
    ],
)
def test_a_spec_that_leaves_no_value_for_censoring_is_refused(status, fields, remedy):
    with pytest.raises(InputError, match=remedy):
        events(status, **fields)


def test_a_trial_in_which_nobody_was_censored_is_read():
    early = TRIAL["t"] <= 10
    assert events(1, event=1) == events(HAD_EVENT + 1, event=[1, 2], censored=[]) == early.sum()
    relapses = events(np.where(HAD_EVENT, "relapse", "death"), event="relapse", censored=[], competing="neutral")
    assert relapses == (early & HAD_EVENT).sum()


@pytest.mark.parametrize("name", ["CNSR", "os_cnsr", "censored"])
@pytest.mark.parametrize("fields", [{"event": 1}, {"event": 1, "censored": 0}, {"time": None, "horizon": None}])
def test_censoring_cannot_be_the_event(name, fields):
    with pytest.raises(InputError, match="Set `event` to 0"):
        events(1 - HAD_EVENT, name, **fields)
    assert events(1 - HAD_EVENT, name, event=0) == events(HAD_EVENT * 1, "cens", event=1)


def test_the_cdisc_pilot_is_read_only_with_0_as_the_event(data_folder):
    table = load_table(data_folder / "native" / "adtte.xpt")
    spec = {"treatment": "TRTP", "control": "Placebo", "outcome": "CNSR", "time": "AVAL", "markers": ["AGE"]}
    spec |= {"outcome_is": "bad", "horizon": 60}
    with pytest.raises(InputError, match="censored"):
        read_cohort(table, parse_spec(spec | {"event": 1}))
    arms = read_cohort(table, parse_spec(spec | {"event": 0})).summary.arms
    assert sum(arm.events for arm in arms.values()) == ((table["CNSR"] == 0) & (table["AVAL"] <= 60)).sum()
