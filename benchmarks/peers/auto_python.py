"""stochtree's Bayesian causal forest or EconML's CausalForestDML, as the argument says, in a Python of its own.

For each line of input, a folder as benchmarks/auto/peers.py writes it, it prints the effects as a line of JSON.
"""

import json
import sys
import time

import pandas as pd
from econml.dml import CausalForestDML
from sklearn.dummy import DummyClassifier
from stochtree import BCFModel


def bcf(markers, arm, outcome, propensity, test):
    """Ten warm-start sweeps and 300 draws. A binary outcome is taken as a number."""
    model, known = BCFModel(), {} if propensity is None else {"propensity_train": propensity}
    settings = {"random_seed": 1, "num_threads": 1}
    model.sample(markers, arm, outcome, num_gfr=10, num_mcmc=300, general_params=settings, **known)
    chance = None if propensity is None else propensity[0] + 0 * test[:, 0]
    return lambda: model.predict(test, 1 + 0 * test[:, 0], chance, type="mean", terms="cate")


def econml(markers, arm, outcome, propensity, test):
    of_arm = "auto" if propensity is None else DummyClassifier()
    forest = CausalForestDML(discrete_treatment=True, model_t=of_arm, n_jobs=1, random_state=1)
    forest.fit(outcome, arm, X=markers)
    return lambda: forest.effect(test)


for line in sys.stdin:
    trial, test = (pd.read_csv(f"{line.strip()}/{name}.csv").astype(float) for name in ("trial", "test"))
    given = [trial[name].to_numpy(copy=True) if name in trial else None for name in ("T", "D", "P")]
    markers, new = (frame[test.columns].to_numpy(copy=True) for frame in (trial, test))
    start = time.process_time()
    predict = {"bcf": bcf, "econml": econml}[sys.argv[1]](markers, *given, new)
    seconds = time.process_time() - start
    print(json.dumps({"effect": predict().ravel().tolist(), "seconds": seconds}), flush=True)
