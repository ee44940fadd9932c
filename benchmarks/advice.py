"""The regret of `recommendation` itself, beside that of always following the rule and of waiting for `rule_helps`.

    python -m benchmarks.advice [METHODS] [--draws 2]

Trials have 500 patients. Regret is the expected outcome lost against the best arm for each patient.
"""

import argparse
import sys

import numpy as np
import pandas as pd

import rxrule
from benchmarks import benchtm
from benchmarks.shapes import HELD_OUT, regret
from benchmarks.timing import print_table
from rxrule.methods.registry import METHODS

SIZE = 500
SUITES = {0: "benchtm, no heterogeneity", 1: "benchtm, `b1_rel` 1", 2: "benchtm, `b1_rel` 2"}


def trials(number):
    """(suite, trial, whether its outcome is good, new patients, their true benefit)"""
    for scenario in benchtm.scenarios("binary", "continuous").itertuples():
        if scenario.b1_rel in SUITES:
            trial, new, benefit = benchtm.draw(scenario, SIZE, np.random.default_rng([1, scenario.Index, number]))
            yield SUITES[scenario.b1_rel], trial, "good", new, benefit
    for place, shape in enumerate(HELD_OUT.values()):
        markers, arm, outcome = shape.draw(SIZE, np.random.default_rng([2, place, number]))
        new, benefit = shape.test_set()
        trial, new = (pd.DataFrame(part).add_prefix("X") for part in (markers, new))
        yield "held-out shapes", trial.assign(T=arm, Y=outcome), "bad", new, benefit


def judge(method, trial, outcome_is, new, benefit):
    spec = {"treatment": "T", "control": 0, "outcome": "Y", "outcome_is": outcome_is, "propensity": 0.5}
    try:
        model = rxrule.fit(trial, method=method, markers=list(new), threads=1, **spec)
    except rxrule.InputError as error:
        if error.field != "method":
            raise
        return None
    advice = model.recommend(new, intervals=False, extrapolate=True)
    proven = advice["rule_choice" if model.evaluation.verdict == "rule_helps" else "best_overall"]
    policies = {"rule": advice["rule_choice"], "proven": proven, "advice": advice["recommendation"]}
    return {name: regret(benefit, (arms == "1").to_numpy()) for name, arms in policies.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=list(METHODS))
    parser.add_argument("--draws", type=int, default=2, help="for each scenario and shape")
    given = parser.parse_args()

    def rows(method):
        judged = ((suite, judge(method, *trial)) for number in range(given.draws) for suite, *trial in trials(number))
        found = pd.DataFrame([{"suite": suite, **regrets} for suite, regrets in judged if regrets])
        for suite, part in found.groupby("suite", sort=False):
            figures = (f"{part[name].mean():.3f} ± {part[name].sem():.3f}" for name in ("rule", "proven", "advice"))
            yield (f"`{method}`", suite, str(len(part)), *figures)
        sys.stdout.flush()

    header = ["method", "trials like", "trials", "always the rule", "only if `rule_helps`", "`recommendation`"]
    print_table(header, (row for method in given.methods for row in rows(method)))


if __name__ == "__main__":
    main()
