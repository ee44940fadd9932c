"""Time everything that a user calls: python -m benchmarks.wide [SECTION ...] [--only PATTERN]

Linux only. All of it takes over an hour on two cores.
"""

import argparse
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import dataclass

from benchmarks.timing import print_table
from benchmarks.wide import commands, fitting, serving
from benchmarks.wide.measure import Server, rxrule_serve, timed
from rxrule.service.warm_up import warm_up

SHAPE = ("patients", "markers")
COSTS = (*SHAPE, "Python", "HTTP")
FIRST_FIT = """
import rxrule
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
rxrule.fit(demo_trial(300), **DEMO_SPEC, evaluation="none")
"""


@dataclass(frozen=True)
class Run:
    server: Server | None
    only: str
    most_seconds: float

    def wants(self, *case):
        return re.search(self.only, " ".join(map(str, case)))


def start_up(_):
    for _ in range(3):
        with rxrule_serve() as server:
            yield "rxrule serve, to healthy", f"{server.start_up:.1f} s", f"{server.megabytes():.0f} MB"
    yield (
        "Python, to a first fit",
        f"{timed(lambda: subprocess.check_call([sys.executable, '-c', FIRST_FIT])):.1f} s",
        "",
    )


SECTIONS = {
    "start": (start_up, ("what", "time", "memory")),
    "methods": (fitting.methods, ("method", *COSTS)),
    "outcomes": (fitting.outcomes, ("outcome", *COSTS)),
    "evaluations": (fitting.evaluations, ("evaluation", *COSTS)),
    "growth": (fitting.growth, ("method", *COSTS)),
    "million": (fitting.million, ("method", *COSTS)),
    "files": (fitting.files, ("format", *COSTS)),
    "single": (serving.single, ("method", *SHAPE, "Python", "requests a second", "of an empty route's", "99%")),
    "batches": (serving.batches, ("method", *SHAPE, "Python", "HTTP, JSON", "HTTP, CSV")),
    "company": (serving.company, ("beside", "requests", "99%", "longest")),
    "commands": (commands.commands, ("command", *SHAPE, "time")),
    "pages": (serving.pages, ("what", *COSTS)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all if none")
    parser.add_argument("--only", default="", help='a regular expression for the cases, such as "auto 5000 30$"')
    parser.add_argument("--most-seconds", type=float, default=30, help="when to give up on a Python call")
    parser.add_argument("--no-http", action="store_true", help="for the sections that fit or read files")
    arguments = parser.parse_args()
    warm_up()
    for name in arguments.sections or SECTIONS:
        section, header = SECTIONS[name]
        print(f"\n## {name}\n")
        with nullcontext() if arguments.no_http or name in ("start", "commands") else rxrule_serve() as server:
            print_table(header, section(Run(server, arguments.only, arguments.most_seconds)))


if __name__ == "__main__":
    main()
