"""EconML's default CausalForestDML, given the true propensity, in a Python of its own.

For each line of input, the path of an .npz file with a trial and test points, it prints the effects as a line of JSON.
"""

import json
import sys
import time

import numpy as np
from econml.dml import CausalForestDML
from sklearn.dummy import DummyClassifier

for line in sys.stdin:
    arrays, start = np.load(line.strip()), time.process_time()
    forest = CausalForestDML(discrete_treatment=True, model_t=DummyClassifier(), n_jobs=1, random_state=1)
    forest.fit(arrays["outcome"], arrays["arm"], X=arrays["markers"])
    seconds = time.process_time() - start
    print(json.dumps({"effect": forest.effect(arrays["test"]).tolist(), "seconds": seconds}), flush=True)
