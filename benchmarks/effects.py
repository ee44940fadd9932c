"""Do the tests of interaction hold their level, and does a trial of `patients_needed` have its power?

python -m benchmarks.effects [--trials 400]
"""

import argparse

from benchmarks.timing import print_table
from rxrule.simulation.effects import KINDS, power_at_the_size_needed, rejections


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    rows = ((kind, *(f"{rate:.1%}" for rate in rejections(kind, trials).values())) for kind in KINDS)
    print_table(["outcome", "thirds of a prognostic marker", "two groups", "four groups", "trend by risk"], rows)
    size, power = power_at_the_size_needed(trials)
    print(f"{power:.1%} of trials of the {size:,} patients needed confirmed the rule.")


if __name__ == "__main__":
    main()
