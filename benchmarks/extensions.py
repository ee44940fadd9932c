"""Each kind of real trial, simulated with a known truth: does regret shrink with size, and do the intervals cover?

    python -m benchmarks.extensions truth [--methods logistic_mle] [--cases risk] [--trials 100] [--sizes 400 1600]
    python -m benchmarks.extensions randomisation [--trials 2000]

The truth for `value` and `gain` is that of the fitted rule, on new patients.
"""

import argparse

from benchmarks.timing import print_table
from rxrule.simulation.cases import CASES, study
from rxrule.simulation.randomisation import refusals


def randomisation_rows(trials):
    designs = [(60, 6, (0.5, 0.5)), (200, 12, (0.9, 0.1)), (500, 12, (0.5, 0.5)), (300, 30, (0.5, 0.25, 0.25))]
    for design in [*designs, (100, 300, (0.67, 0.33)), (2000, 12, (0.5, 0.5))]:
        power = [f"{refusals(*design, 40, log_odds) / 40:.0%}" for log_odds in (0.25, 0.5, 1.0)]
        yield [*design, f"{refusals(*design, trials)} of {trials}", *power]


def truth_rows(arguments):
    for name in arguments.cases:
        for method in arguments.methods:
            for size in arguments.sizes:
                spec = {"method": method, "repeats": arguments.repeats}
                regret, value, *gains = study(CASES[name], size, arguments.trials or 100, **spec)
                yield [name, method, size, f"{regret:.4f}", f"{value:.0%}", ", ".join(f"{gain:.0%}" for gain in gains)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["truth", "randomisation"])
    parser.add_argument("--methods", nargs="+", default=["logistic_mle"])
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[400, 1600])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--repeats", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.study == "truth":
        header, rows = ["case", "method", "patients", "regret", "value covered", "gain covered"], truth_rows(arguments)
    else:
        header = ["patients", "columns", "allocation", "randomised, refused", "power at 0.25", "at 0.5", "at 1"]
        rows = randomisation_rows(arguments.trials or 2000)
    print_table(header, rows)


if __name__ == "__main__":
    main()
