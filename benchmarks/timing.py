"""What the benchmarks share: processor time, running R, and printing a table."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from itertools import chain
from pathlib import Path

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def processor_seconds(call, repeats=3, warm=True):
    """The median processor time of `call()`, over all threads."""
    if warm:
        call()
    return _median_on(time.process_time, call, repeats)


def elapsed_seconds(call, repeats=3):
    return _median_on(time.perf_counter, call, repeats)


def _median_on(clock, call, repeats):
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


def run_r(script, *arguments, **frames):
    """Run `Rscript benchmarks/SCRIPT FOLDER ARGUMENTS...`, with each frame at FOLDER/NAME.csv; it prints JSON."""
    with tempfile.TemporaryDirectory() as folder:
        for name, frame in frames.items():
            frame.to_csv(Path(folder) / f"{name}.csv", index=False)
        command = ["Rscript", str(Path(__file__).with_name("peers") / script), folder, *map(str, arguments)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD)
    return json.loads(output.stdout.strip().splitlines()[-1])


def print_table(header, rows):
    """Markdown, ready for the docs."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
