"""Processor time of one boosting round as the study grows, and of whole fits with the default evaluation.

python -m benchmarks.pauc.speed
"""

from functools import partial

import numpy as np
import pandas as pd

import rxrule
from benchmarks.timing import processor_seconds
from rxrule.kernels.pauc.path import boost_path

LEARNERS, ROUNDS = 20, 3


def study(size, markers):
    case, values = np.arange(size) % 2 == 1, np.random.default_rng(0).normal(size=(size, markers))
    values[case, :3] += 0.7
    return values, case


if __name__ == "__main__":
    for method, window in (("pauc_boost", (0, 0.1)), ("auc_boost", (0, 1))):
        for size in (1_000, 10_000, 100_000):
            values, case = study(size, LEARNERS)
            arguments = values.T / 6, case, np.zeros((LEARNERS, LEARNERS)), window, ROUNDS
            a_round = processor_seconds(partial(boost_path, *arguments)) / ROUNDS
            each = 1e9 * a_round / size / LEARNERS
            print(f"{method}, n = {size:,}: {1e3 * a_round:.2f} ms a round, {each:.0f} ns a patient and learner")
        for size, markers in ((100, 7), (100, 24_481), (2_000, 7)):
            values, case = study(size, markers)
            frame = pd.DataFrame(values).add_prefix("marker")
            spec = {"method": method, "outcome": "case", "markers": frame.columns, "threads": 1}
            whole = processor_seconds(partial(rxrule.fit, frame.assign(case=case), **spec), repeats=1, warm=False)
            print(f"{method}, n = {size:,}, {markers:,} markers: {whole:.1f} s to fit and evaluate")
