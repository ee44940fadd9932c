"""Regret, interval coverage and processor time of `auto`, beside grf and EconML on the same draws.

    python -m benchmarks.auto_regret held_out --size 500 --draws 20

See auto_peers.py for what the peers need. With `--peers` and no names, `auto` runs alone.
"""

import argparse
import time

import numpy as np

import rxrule
from benchmarks.auto_peers import PEERS, as_frame, draw, estimate
from benchmarks.shapes import SUITES, regret
from benchmarks.timing import print_table

SPEC = {"treatment": "T", "control": "0", "outcome": "D", "outcome_is": "bad", "propensity": 0.5, "evaluation": "none"}


def judge(name, shape, size, number, peers):
    """Coverage, then the regret of `auto` and of each peer, then their processor times."""
    markers, arm, outcome = draw(name, shape, size, number)
    (test, benefit), frame, start = shape.test_set(), as_frame(markers), time.process_time()
    model = rxrule.fit(frame.assign(T=arm, D=outcome), markers=list(frame), method="auto", threads=1, **SPEC)
    seconds = time.process_time() - start
    advice = model.recommend(as_frame(test), extrapolate=True)
    answers = [(advice.benefit.to_numpy(), seconds), *(estimate(peer, name, shape, size, number) for peer in peers)]
    covered = np.mean((advice.lower <= benefit) & (benefit <= advice.upper))
    return [covered, *(regret(benefit, guess) for guess, _ in answers), *(seconds for _, seconds in answers)]


def error_of_mean(figures):
    """The Monte Carlo standard error of the mean of shapes by draws."""
    return np.sqrt(figures.var(axis=1, ddof=1).sum() / figures.shape[1]) / len(figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    given = parser.parse_args()
    shapes, methods = SUITES[given.suite], ["auto", *given.peers]
    # The first fit loads the kernels.
    judge(*next(iter(shapes.items())), 100, 0, [])
    results = np.array(
        [[judge(*each, given.size, number, given.peers) for number in range(given.draws)] for each in shapes.items()]
    ).transpose(2, 0, 1)
    coverage, regrets, seconds = results[0], results[1 : 1 + len(methods)], results[1 + len(methods) :]

    def row(name, rows):
        cells = (f"{each[rows].mean():.4f} ± {error_of_mean(each[rows]):.4f}" for each in regrets)
        return [name, *cells, f"{coverage[rows].mean():.1%}"]

    rows = [row(name, [index]) for index, name in enumerate(shapes)]
    print_table(["shape", *methods, "coverage"], [*rows, row("mean", slice(None))])
    print(f"\nCoverage ± {error_of_mean(coverage):.1%}. One fit of auto takes {seconds[0].mean():.2f} s.")
    for peer, theirs, taken in zip(given.peers, regrets[1:], seconds[1:], strict=True):
        ratio = theirs.mean() / regrets[0].mean()
        error = error_of_mean(theirs - ratio * regrets[0]) / regrets[0].mean()
        print(f"{peer}: {ratio:.2f} ± {error:.2f} times the regret, {taken.mean() / seconds[0].mean():.1f} the time.")


if __name__ == "__main__":
    main()
