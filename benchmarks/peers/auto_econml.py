"""EconML's default CausalForestDML, given the true propensity, in a Python of its own.

For each line of input, a folder with trial.csv and test.csv, it prints the effects as a line of JSON.
"""

import json
import sys
import time

import pandas as pd
from econml.dml import CausalForestDML
from sklearn.dummy import DummyClassifier

for line in sys.stdin:
    trial, test = (pd.read_csv(f"{line.strip()}/{name}.csv") for name in ("trial", "test"))
    start = time.process_time()
    forest = CausalForestDML(discrete_treatment=True, model_t=DummyClassifier(), n_jobs=1, random_state=1)
    forest.fit(trial["D"].to_numpy(), trial["T"].to_numpy(), X=trial[test.columns].to_numpy())
    seconds = time.process_time() - start
    print(json.dumps({"effect": forest.effect(test.to_numpy()).tolist(), "seconds": seconds}), flush=True)
