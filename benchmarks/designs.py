"""False verdicts and coverage under clusters, strata, dropout, weights and confounding, where no arm has any effect.

python -m benchmarks.designs logistic_mle --trials 400
"""

import argparse

from benchmarks.timing import print_table
from rxrule.simulation.designs import DESIGNS, study


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--only", nargs="+", default=[""], help="the designs whose names hold one of these")
    given = parser.parse_args()

    def row(name):
        found = study(name, given.trials, method=given.method, repeats=given.repeats)
        return name, str(given.trials - len(found)), f"{found['false'].mean():.1%}", f"{found['covered'].mean():.1%}"

    names = [name for name in DESIGNS if any(part in name for part in given.only)]
    print_table(["design", "refused", "false verdicts", "gains covered"], map(row, names))


if __name__ == "__main__":
    main()
