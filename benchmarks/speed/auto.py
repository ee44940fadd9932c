"""How long `auto` takes with its default evaluation on two real trials, from the file. Needs RXRULE_TEST_DATA."""

import os
from pathlib import Path

import rxrule
from benchmarks.timing import elapsed_seconds, print_table

TRIALS = {
    "indo_rct.csv": {
        "treatment": "rx",
        "control": "0_placebo",
        "outcome": "outcome",
        "event": "1_yes",
        "markers": "age,risk,gender,sod,pep,recpanc,site",
    },
    "ist_subset.csv": {
        "treatment": "RXASP",
        "control": "N",
        "outcome": "OCCODE",
        "event": [1, 2],
        "missing": {"OCCODE": [0, 9]},
        "markers": "AGE,SEX,RDELAY,RCONSC,RSBP,RSLEEP,RATRIAL,RCT,RVISINF,STYPE,"
        + ",".join(f"RDEF{k}" for k in range(1, 9)),
    },
}


def fit(name, **fields):
    return rxrule.fit(Path(os.environ["RXRULE_TEST_DATA"], "data", name), outcome_is="bad", **TRIALS[name], **fields)


if __name__ == "__main__":
    fit("indo_rct.csv", repeats=2)
    rows = ((name, f"{elapsed_seconds(lambda name=name: fit(name), 1):.1f}") for name in TRIALS)
    print_table(["trial", "elapsed, s"], rows)
