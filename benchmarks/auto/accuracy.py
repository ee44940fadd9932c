"""`auto` beside its peers on the same draws: error of the benefit, regret, and the processor time of a whole analysis.

    python -m benchmarks.auto.accuracy benchtm acic ihdp held_out [--draws 4] [--size 500] [--peers bcf grf]

See peers.py for what the peers need. ACIC and IHDP are fixed, and observational, so take no `--draws` or `--size`.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import rxrule
from benchmarks import benchtm
from benchmarks.auto.peers import PEERS, estimate
from benchmarks.shapes import SUITES, regret
from benchmarks.timing import print_table

NEW_PATIENTS = 1000


class Case(NamedTuple):
    """More of the outcome is better."""

    row: str
    markers: pd.DataFrame
    arm: np.ndarray
    outcome: np.ndarray
    new: pd.DataFrame
    benefit: np.ndarray
    propensity: float | None


def cases(suite, size, draws, seed=19):
    if suite == "benchtm":
        scenarios = benchtm.scenarios("binary", "continuous").query("b1_rel in (0, 1, 2)")
        for scenario in scenarios.itertuples():
            for number in range(draws):
                trial, new, benefit = benchtm.draw(
                    scenario, size, np.random.default_rng([seed, scenario.Index, number])
                )
                row = f"benchtm, `b1_rel` {scenario.b1_rel:g}"
                yield Case(row, trial[list(new)], trial["T"], trial["Y"], new, benefit, 0.5)
    elif suite == "acic":
        markers = benchtm.table("acic_x.csv.xz")
        for truth in (benchtm.table(f"acic_{number}.csv.xz") for number in range(1, 6)):
            outcome = truth.y1.where(truth.z == 1, truth.y0)
            yield Case("ACIC 2016", markers, truth.z, outcome, markers, (truth.mu1 - truth.mu0).to_numpy(), None)
    elif suite == "ihdp":
        for study in (benchtm.table(f"ihdp_{number}.csv.xz") for number in range(1, 6)):
            markers = study.filter(regex="^x")
            yield Case("IHDP", markers, study.t, study.y, markers, (study.mu1 - study.mu0).to_numpy(), None)
    else:
        for place, shape in enumerate(SUITES[suite].values()):
            new, benefit = shape.test_set()
            for number in range(draws):
                markers, arm, outcome = shape.draw(size, np.random.default_rng([seed, place, number]))
                frames = [pd.DataFrame(part).add_prefix("X") for part in (markers, new)]
                yield Case(f"`{suite}` shapes", frames[0], arm, shape.binary - outcome, frames[1], benefit, 0.5)


def fit(case, **fields):
    """Simulated values are real however wild, which `limits` says."""
    numbers = [*case.markers.select_dtypes("number"), *(["Y"] if len(np.unique(case.outcome)) > 2 else [])]
    spec = {"treatment": "T", "control": 0, "outcome": "Y", "outcome_is": "good", "markers": list(case.markers)}
    spec |= {
        "propensity": case.propensity or "estimate",
        "columns": {name: {"limits": [-1e9, 1e9]} for name in numbers},
    }
    return rxrule.fit(
        case.markers.assign(T=np.asarray(case.arm), Y=np.asarray(case.outcome)), threads=1, **spec | fields
    )


def judge(case, peers):
    chosen = slice(None) if case.propensity is None else slice(NEW_PATIENTS)
    new, truth, start = case.new[chosen], case.benefit[chosen], time.process_time()
    model = fit(case)
    seconds, advice = time.process_time() - start, model.recommend(new, extrapolate=True)
    answers = {"auto": (advice.benefit.to_numpy(), seconds)}
    answers |= {peer: estimate(peer, case.markers, case.arm, case.outcome, new, case.propensity) for peer in peers}
    found = {"row": case.row, "covered": np.mean((advice.lower <= truth) & (truth <= advice.upper))}
    for name, (guess, taken) in answers.items():
        error = np.sqrt(np.mean((guess - truth) ** 2))
        found |= {f"{name} error": error, f"{name} regret": regret(truth, guess), f"{name} seconds": taken}
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=["benchtm", "acic", "ihdp", *SUITES])
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--draws", type=int, default=4, help="for each scenario or shape")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS[:2])
    given = parser.parse_args()
    # The first fit loads the kernels.
    fit(next(cases("paper", 100, 1)))
    names = ["auto", *given.peers]

    def rows(suite):
        found = pd.DataFrame(judge(case, given.peers) for case in cases(suite, given.size, given.draws))
        for row, part in found.groupby("row"):
            for figure, digits in (("error", 3), ("regret", 4), ("seconds", 2)):
                columns = (part[f"{name} {figure}"] for name in names)
                yield (
                    row,
                    len(part),
                    figure,
                    *(f"{each.mean():.{digits}f} ± {each.sem():.{digits}f}" for each in columns),
                )
            yield row, len(part), "patients covered", f"{part.covered.mean():.1%}", *[""] * len(given.peers)

    print_table(["trials like", "trials", "", *names], (row for suite in given.suites for row in rows(suite)))


if __name__ == "__main__":
    main()
