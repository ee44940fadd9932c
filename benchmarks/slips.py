"""How often the check for wild values refuses clean data, and how often it catches a slip.

python -m benchmarks.slips [--columns 2000]

The real trials are read from the folder that RXRULE_TEST_DATA names, if it is set.
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.simulation.scenarios import SCENARIOS
from rxrule.trial.files import load_table
from rxrule.trial.slips import find_wild

type Draw = Callable[[np.random.Generator, tuple[int, int]], Floats]

SIZES = (20, 50, 120, 500, 3000)
CLEAN: dict[str, Draw] = {
    "age": lambda rng, shape: rng.normal(60, 11, shape).clip(18, 95).round(),
    "blood pressure": lambda rng, shape: rng.normal(140, 18, shape).round(),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "change, seldom negative": lambda rng, shape: rng.normal(18, 6, shape).round(),
    "t, 3 degrees of freedom": lambda rng, shape: rng.standard_t(3, shape),
    "lognormal, SD 0.5": lambda rng, shape: rng.lognormal(0, 0.5, shape),
    "lognormal, SD 1": lambda rng, shape: rng.lognormal(1, 1, shape).round(1),
    "lognormal, SD 2": lambda rng, shape: rng.lognormal(5, 2, shape),
    "lognormal, standardised": lambda rng, shape: (rng.lognormal(0, 1, shape) - 1.65) / 2.16,
    "at a detection limit": lambda rng, shape: rng.lognormal(3, 2, shape).clip(50).round(),
    "Pareto costs, index 1.5": lambda rng, shape: 100 * (1 + rng.pareto(1.5, shape)),
    "costs, 70% zero": lambda rng, shape: rng.lognormal(6, 1.5, shape) * (rng.random(shape) < 0.3),
    "Poisson, mean 0.3": lambda rng, shape: rng.poisson(0.3, shape) * 1.0,
    "negative binomial, mean 1": lambda rng, shape: rng.negative_binomial(0.5, 1 / 3, shape) * 1.0,
    "negative binomial, mean 30": lambda rng, shape: rng.negative_binomial(0.7, 0.7 / 30.7, shape) * 1.0,
    "days of follow-up": lambda rng, shape: np.ceil(rng.exponential(400, shape)),
    "oxygen saturation": lambda rng, shape: (100 - rng.lognormal(1, 0.7, shape)).clip(40).round(),
    "scale of 1 to 5": lambda rng, shape: rng.integers(1, 6, shape) * 1.0,
    "scenario 2's Y1": lambda rng, shape: SCENARIOS[2].draw(shape[0] * shape[1], rng)["Y1"].to_numpy().reshape(shape),
}
# The clean column, and what becomes of one patient's value.
SLIPS: dict[str, tuple[str, Callable[[Floats], Floats | float]]] = {
    "age × 10": ("age", lambda value: 10 * value),
    "age 888": ("age", lambda _: 888),
    "age -1": ("age", lambda _: -1),
    "age negated": ("age", lambda value: -value),
    "year of birth for age": ("age", lambda value: 2020 - value),
    "pressure × 10": ("blood pressure", lambda value: 10 * value),
    "pressure / 10": ("blood pressure", lambda value: value / 10),
    "saturation as a fraction": ("oxygen saturation", lambda value: value / 100),
    "scale, key struck twice": ("scale of 1 to 5", lambda value: 11 * value),
    "normal, 100": ("normal", lambda _: 100),
    "lognormal × 10": ("lognormal, SD 1", lambda value: 10 * value),
    "lognormal × 1000": ("lognormal, SD 1", lambda value: 1000 * value),
    "lognormal, -99": ("lognormal, SD 1", lambda _: -99),
    "follow-up 99999": ("days of follow-up", lambda _: 99999),
}


def share_refused(trials: Floats) -> float:
    """Of trials by columns by patients."""
    return float(np.mean([bool(find_wild(trial)) for trial in np.sort(trials, axis=-1)]))


def print_row(name: str, shares: list[float]) -> None:
    print(f"{name:30}" + "".join(f"{share:9.2%}" for share in shares), flush=True)


def real_trials(folder: Path) -> None:
    """Every numeric column, whether or not it could be a marker."""
    for path in sorted(path for path in folder.rglob("*") if path.suffix in (".csv", ".xz", ".xpt", ".sas7bdat")):
        table = load_table(path).select_dtypes("number")
        started = time.process_time()
        ordered = np.sort(table.to_numpy(float, na_value=np.nan).T.copy(), axis=1)
        found = find_wild(ordered)
        milliseconds = 1000 * (time.process_time() - started)
        print(f"{path.name:36}{len(found):3} of {table.shape[1]:6} columns refused, in {milliseconds:.1f} ms")
        for place, (low, high) in list(found.items())[:10]:
            column = ordered[place]
            print(f"    {table.columns[place]}: {np.unique(column[(column < low) | (column > high)])}, {low} to {high}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=2000, help="how many to draw for each figure")
    columns, rng = parser.parse_args().columns, np.random.default_rng(0)
    heading = "".join(f"{size:9}" for size in SIZES)
    print(f"{'Clean columns refused':30}{heading}")
    for name, draw in CLEAN.items():
        print_row(name, [share_refused(draw(rng, (columns, size))[:, None]) for size in SIZES])
    print(f"\n{'Slips caught':30}{heading}")
    for name, (clean, slip) in SLIPS.items():
        drawn = [CLEAN[clean](rng, (columns // 10, size)) for size in SIZES]
        for values in drawn:
            values[:, 0] = slip(values[:, 0])
        print_row(name, [share_refused(values[:, None]) for values in drawn])
    print(f"\n{'Clean trials of 100 refused':30}{'20':>9}{'2000':>9} markers")
    for name, draw in CLEAN.items():
        trials = ((columns // 10, 20), (columns // 100, 2000))
        print_row(
            name, [share_refused(draw(rng, (count * wide, 100)).reshape(count, wide, -1)) for count, wide in trials]
        )
    if folder := os.environ.get("RXRULE_TEST_DATA"):
        real_trials(Path(folder) / "data")


if __name__ == "__main__":
    main()
