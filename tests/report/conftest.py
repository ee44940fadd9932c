from functools import cache

import numpy as np
import pandas as pd
import pytest

import rxrule

EVENT = {"outcome": "relapse", "outcome_is": "bad"}
TIMED = {"outcome": "died", "event": 1, "outcome_is": "bad", "time": "months", "horizon": 12}
TWO_ARMS = {"where": {"arm": ["placebo", "drug"]}}
RULE = {"treatment": "arm", "control": "placebo", "method": "logistic_mle", "repeats": 2}
SPECS = {
    "binary": RULE | TWO_ARMS | EVENT,
    "one_arm": RULE | TWO_ARMS | {"outcome": "pain", "outcome_is": "bad"},
    "inconclusive": RULE | TWO_ARMS | {"outcome": "coin", "outcome_is": "good"},
    "risk": RULE | TWO_ARMS | TIMED,
    "restricted_mean": RULE | TWO_ARMS | TIMED | {"measure": "restricted_mean"},
    "three_arms": RULE | TIMED | {"subgroups": ["site", "smoker"]},
    "observational": RULE | TWO_ARMS | EVENT | {"propensity": "estimate"},
    "owl": RULE | TWO_ARMS | EVENT | {"method": "owl"},
    "unevaluated": RULE | TWO_ARMS | EVENT | {"evaluation": "none"},
    "bootstrap": RULE | TWO_ARMS | EVENT | {"evaluation": "bootstrap", "resamples": 20, "threshold": 0.02},
    "weighed": RULE | EVENT | {"threshold": {"surgery": 0.1}, "budget": 0.4, "harm": {"outcome": "ill", "weight": 0.5}},
    "flowchart": RULE | TWO_ARMS | EVENT | {"method": "policy_tree", "options": {}},
    "pauc": {"method": "pauc_boost", "outcome": "ill", "options": {"rounds": 12, "tune_rounds": False, "penalty": 0}},
    "unevaluated_score": {"method": "auc_boost", "outcome": "ill", "evaluation": "none", "options": {"rounds": 5}},
}


@pytest.fixture(scope="session")
def trial():
    rng, size = np.random.default_rng(5), 750
    arm, level = rng.choice(["placebo", "drug", "surgery"], size), rng.normal(size=size)
    smoker, site = rng.integers(0, 2, size), rng.choice(["north", "south", "west"], size)
    effect = np.where(arm == "placebo", -1, 1) * (level + 3 * smoker - 1.5)
    death, leaving = rng.exponential(12 * np.exp(effect / 2)), rng.uniform(4, 40, size)
    return pd.DataFrame(
        {
            "arm": arm,
            "level": np.where(rng.random(size) < 0.02, np.nan, level),
            "smoker": smoker,
            "site": site,
            "relapse": (rng.logistic(size=size) > effect).astype(int),
            "pain": rng.normal(50 - 15 * (arm != "placebo"), 10),
            "coin": rng.integers(0, 2, size),
            "ill": (rng.logistic(size=size) < level + 2 * smoker + 2 * (site == "west") - 2).astype(int),
            "months": np.minimum(death, leaving),
            "died": (death <= leaving).astype(int),
        }
    )


@pytest.fixture(scope="session")
def fitted(trial):
    return cache(lambda kind: rxrule.fit(trial, markers="level,smoker,site", **SPECS[kind]))


@pytest.fixture(params=SPECS)
def kind(request):
    return request.param


@cache
def with_unsupported_patients():
    """The drug helps, but nobody with both markers high was given it."""
    rng, size = np.random.default_rng(0), 1500
    data = pd.DataFrame(rng.normal(size=(size, 2)), columns=["level", "dose"])
    treated = (data.min(axis=1) < 0.5) & (rng.random(size) < 0.5)
    data = data.assign(arm=np.where(treated, "drug", "placebo"), pain=rng.normal(50 - 15 * treated, 10))
    return rxrule.fit(data, markers="level,dose", outcome="pain", outcome_is="bad", propensity="estimate", **RULE)
