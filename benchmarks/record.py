"""Run a benchmark, and keep what it prints in benchmarks/results/, with its command and the machine.

    python -m benchmarks.record honesty/auto honesty auto --trials 100

That writes honesty/auto.md from `python -m benchmarks.honesty auto --trials 100`. The benchmark's docstring gives its
method.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

RESULTS = Path(__file__).with_name("results")


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    return f"{os.process_cpu_count()} cores ({name}), Python {platform.python_version()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name")
    parser.add_argument("benchmark")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    command = ["-m", f"benchmarks.{given.benchmark}", *given.arguments]
    printed = []
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as running:
        for line in running.stdout:
            print(line, end="", flush=True)
            printed.append(line)
    if running.returncode:
        sys.exit(running.returncode)
    heading = f"# {given.name}\n\n`python {shlex.join(command)}`, on {machine()}.\n\n"
    path = RESULTS / f"{given.name}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(heading + "".join(printed).strip() + "\n")


if __name__ == "__main__":
    main()
