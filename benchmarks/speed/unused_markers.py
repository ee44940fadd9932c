"""The time to answer for one patient, as the markers that a rule does not use grow in number.

python -m benchmarks.speed.unused_markers
"""

from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd

import rxrule

PATIENTS, CALLS = 600, 500


def main() -> None:
    print("markers", "needed", "microseconds", sep="\t")
    for markers in (5, 200, 2000):
        rng = np.random.default_rng(0)
        genes, arm = pd.DataFrame(rng.normal(size=(PATIENTS, markers))).add_prefix("g"), rng.integers(0, 2, PATIENTS)
        model = rxrule.fit(
            genes.assign(arm=arm, y=2 * arm * np.sign(genes["g0"]) + rng.normal(size=PATIENTS)),
            treatment="arm",
            control=0,
            outcome="y",
            outcome_is="good",
            markers=list(genes.columns),
            method="policy_tree",
            options={"depth": 1},
            evaluation="none",
        )
        patient = dict.fromkeys(model.needed_markers, 0.5)
        seconds = min(repeat(partial(model.answer, patient), number=CALLS, repeat=5)) / CALLS
        print(markers, len(patient), round(1e6 * seconds), sep="\t")


if __name__ == "__main__":
    main()
