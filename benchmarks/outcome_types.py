"""Regret and honesty on counts, skewed amounts, ordinal scales and clustered trials, whose truth is known.

    python -m benchmarks.outcome_types regret --draws 30
    python -m benchmarks.outcome_types honesty --draws 200 --method logistic_mle
    python -m benchmarks.outcome_types benchtm --draws 4

With `--undeclared`, each outcome is given as a plain amount and no cluster is named. Less is better throughout.
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

import rxrule
from benchmarks import benchtm
from benchmarks.timing import print_table

NAMES = [f"x{j}" for j in range(6)]
SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": NAMES, "propensity": 0.5}
CUTS = np.array([-2.0, -1.0, -0.3, 0.5, 1.5, 2.2])
COUNT, RATE = {"outcome_type": "count"}, {"outcome_type": "count", "exposure": "days"}


@dataclass(frozen=True)
class Shape:
    # (markers by patients, the treatment's part) -> the expected outcome.
    mean: Callable
    # (rng, expected outcomes, the trial's other columns) -> outcomes.
    noise: Callable
    spec: dict = field(default_factory=dict)
    # The first three markers are constant within each.
    clusters: int = 0


def multiplied(level):
    return lambda x, effect: level * np.exp(0.6 * x[0] + 0.4 * (x[3] > 0) + 0.6 * effect)


def added(x, effect):
    return 20 + 0.6 * x[0] + 0.4 * (x[3] > 0) + 0.6 * effect


def log_normal(rng, mean, trial, spread=1.1):
    return mean * rng.lognormal(-(spread**2) / 2, spread, len(mean))


def negative_binomial(rng, mean, trial):
    return rng.poisson(mean * rng.gamma(1.5, 1 / 1.5, len(mean)))


def over_days(rng, mean, trial):
    """Patients with a high first marker are followed for less time, and some hardly at all."""
    trial["days"] = np.ceil(rng.uniform(0, np.where(trial["x0"] > 0, 300, 700)))
    return negative_binomial(rng, mean * trial["days"], trial)


def levels(rng, mean, trial):
    grid = np.linspace(-12, 12, 2000)
    latent = np.interp(mean, 1 + expit(grid[:, None] - CUTS).sum(axis=1), grid)
    return 1 + np.searchsorted(CUTS, latent + rng.logistic(size=len(mean)))


def with_clinics(rng, mean, trial):
    return rng.normal(mean + rng.normal(0, 0.5, 100)[trial["clinic"]])


def events_in_clinics(rng, mean, trial):
    return 1 * (rng.random(len(mean)) < mean + rng.uniform(-0.25, 0.25, 100)[trial["clinic"]])


SHAPES = {
    "normal": Shape(added, lambda rng, mean, trial: rng.normal(mean)),
    "heavy tails": Shape(added, lambda rng, mean, trial: mean + rng.standard_t(2.5, len(mean))),
    "added skew": Shape(
        lambda x, e: added(x, e) - 15, lambda rng, mean, trial: mean + 2 * log_normal(rng, 1 + 0 * mean, trial) - 2
    ),
    "log-normal costs": Shape(multiplied(2000), log_normal),
    "costs, 40% zero": Shape(
        multiplied(2000), lambda rng, mean, trial: log_normal(rng, mean, trial) * (rng.random(len(mean)) < 0.6) / 0.6
    ),
    "gamma costs": Shape(multiplied(2000), lambda rng, mean, trial: rng.gamma(1.5, mean / 1.5)),
    "counts": Shape(multiplied(8), negative_binomial, COUNT),
    "counts, long tail": Shape(
        multiplied(8), lambda rng, mean, trial: rng.poisson(log_normal(rng, mean, trial)), COUNT
    ),
    "rare counts": Shape(multiplied(0.15), negative_binomial, COUNT),
    "daily rates": Shape(multiplied(0.003), over_days, RATE),
    "seven levels": Shape(
        lambda x, e: 1 + expit((1.2 * x[0] + 0.8 * (x[3] > 0) + e)[:, None] - CUTS).sum(axis=1),
        levels,
        {"outcome_type": "ordinal", "order": list(range(1, 8))},
    ),
    "16 clinics": Shape(added, with_clinics, {"cluster": "clinic"}, 16),
    "40 clinics": Shape(added, with_clinics, {"cluster": "clinic"}, 40),
    "24 clinics, events": Shape(
        lambda x, e: 0.25 + 0.5 * expit(x[0] + x[3] + 2 * e), events_in_clinics, {"cluster": "clinic"}, 24
    ),
}
EFFECTS = {
    "none": lambda x: 0 * x[0],
    "constant": lambda x: 0 * x[0] - 0.25,
    "line": lambda x: -0.1 + 0.4 * x[4],
    "step": lambda x: -0.35 + 0.8 * (x[1] > 0.3),
}


def fit(name, effect, number, given, **fields):
    """The model of one trial of 500 patients, and new patients' markers and true benefits."""
    shape, rng = SHAPES[name], np.random.default_rng([zlib.crc32(f"{name} {effect}".encode()), number])
    x, new, unit = rng.normal(size=(6, 500)), rng.normal(size=(6, 2000)), np.arange(500) % (shape.clusters or 500)
    x[:3], arm = x[:3, unit], unit % 2
    trial = pd.DataFrame(x.T, columns=NAMES).assign(arm=arm, clinic=unit)
    trial["y"] = shape.noise(rng, shape.mean(x, arm * EFFECTS[effect](x)), trial)
    spec = shape.spec
    if given.undeclared:
        spec = {"outcome_type": "continuous"} if trial["y"].nunique() > 2 else {}
        trial["y"] = trial["y"] / trial.get("days", 1)
    elif not spec:
        spec = {"outcome_type": "continuous"}
    # The long tails are real.
    spec = spec | {
        "columns": {
            name: {"type": "number"} for name in (*NAMES, "y", "days") if name in trial and trial[name].nunique() > 2
        }
    }
    trial = trial if "cluster" in spec else trial.drop(columns="clinic")
    model = rxrule.fit(trial, method=given.method, threads=1, **SPEC, **spec, **fields)
    advice = model.recommend(pd.DataFrame(new.T, columns=NAMES), extrapolate=True)
    return model, advice, shape.mean(new, 0 * new[0]) - shape.mean(new, EFFECTS[effect](new))


def regret(name, given):
    """As a share of what is at stake, for each real effect; then patients' intervals' coverage, for each effect."""
    lost, covered = {}, {}
    for effect in EFFECTS:
        for number in range(given.draws):
            _, advice, benefit = fit(name, effect, number, given, evaluation="none")
            covered.setdefault(effect, []).append(np.mean((advice.lower <= benefit) & (benefit <= advice.upper)))
            if benefit.any():
                wrong = (advice.rule_choice == "1") != (benefit > 0)
                lost.setdefault(effect, []).append(np.abs(benefit) @ wrong / np.abs(benefit).sum())
    lost = np.array([*lost.values()])
    error = np.sqrt(lost.var(axis=1, ddof=1).sum() / given.draws) / len(lost)
    coverages = (f"{np.mean(each):.0%}" for each in covered.values())
    return [*(f"{each:.3f}" for each in lost.mean(axis=1)), f"{lost.mean():.3f} ± {error:.3f}", *coverages]


def honesty(name, given):
    """With no effect: how often a verdict makes a claim, and how often a gain's interval holds 0."""
    found = []
    for number in range(given.draws):
        evaluation = fit(name, "none", number, given, repeats=given.repeats)[0].evaluation
        covered = np.mean([gain.lower <= 0 <= gain.upper for gain in evaluation.gain.values()])
        found.append([evaluation.verdict == "rule_helps", evaluation.verdict == "one_arm_for_all", covered])
    return [f"{share:.1%}" for share in np.mean(found, axis=0)]


def on_benchtm(given):
    """Regret, in events per patient, over benchtm's 20 count scenarios."""
    lost = []
    for place, scenario in enumerate(benchtm.scenarios("count").itertuples()):
        for number in range(given.draws):
            trial, new, benefit = benchtm.draw(scenario, 500, np.random.default_rng([place, number]))
            spec = {"treatment": "T", "control": 0, "outcome": "Y", "outcome_is": "good", "markers": list(new)}
            spec |= {"propensity": 0.5, "evaluation": "none", "method": given.method, "threads": 1}
            spec["columns"] = {name: {"type": "number"} for name in trial.select_dtypes("number") if name != "T"}
            model = rxrule.fit(trial, outcome_type="continuous" if given.undeclared else "count", **spec)
            treated = model.recommend(new, extrapolate=True, intervals=False).rule_choice.to_numpy() == "1"
            lost.append(np.mean(np.abs(benefit) * (treated != (benefit > 0))))
    lost = np.reshape(lost, (-1, given.draws))
    print(f"Regret {lost.mean():.4f} ± {np.sqrt(lost.var(axis=1, ddof=1).sum() / given.draws) / len(lost):.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["regret", "honesty", "benchtm"])
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=SHAPES)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=8)
    parser.add_argument("--undeclared", action="store_true")
    given = parser.parse_args()
    if given.study == "benchtm":
        on_benchtm(given)
        return
    study, headings = {
        "regret": (regret, [*list(EFFECTS)[1:], "mean regret", *(f"covered: {effect}" for effect in EFFECTS)]),
        "honesty": (honesty, ["rule_helps", "one_arm_for_all", "gains covered"]),
    }[given.study]
    print_table(["shape", *headings], [[name, *study(name, given)] for name in given.shapes])


if __name__ == "__main__":
    main()
