"""Value search against R's `genoud`, and the hinge solver against scikit-learn, in processor time.

python -m benchmarks.speed.search [search] [hinge] [scale] [--replicates N]
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.timing import print_table, processor_seconds, run_r
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Columns, Trial
from rxrule.kernels.hinge.problem import HingeProblem
from rxrule.methods.registry import METHODS
from rxrule.methods.shared.regression import fit_glm
from rxrule.methods.shared.value_search import treatment_gains
from rxrule.outcomes.link import LOGIT
from rxrule.rules.scores import LinearScore
from rxrule.simulation.scenarios import SCENARIOS

# scikit-learn has reached the same objective once it is within this share of the optimum.
SAME_OBJECTIVE = 1e-5
LARGEST_FOR_SVC = 5000


def draw_trial(scenario, size, seed, noise_markers=0):
    rng = np.random.default_rng([scenario, size, seed])
    frame = SCENARIOS[scenario].draw(size, rng)
    markers = np.c_[frame.filter(like="Y"), rng.normal(size=(size, noise_markers))]
    centre, scale, arm = markers.mean(axis=0), markers.std(axis=0), frame["T"].to_numpy()
    return Trial(
        markers=np.ascontiguousarray((markers - centre) / scale),
        columns=Columns(tuple(map(str, range(len(centre)))), centre, scale, np.zeros(len(centre), bool)),
        arm=arm,
        outcome=1.0 - frame["D"].to_numpy(),
        link=LOGIT,
        adjustment=np.ones(size),
        share=np.bincount(arm) / size,
        cost=np.zeros(2),
        sampling=Sampling.independent(size),
    )


def default_fit(method, trial):
    return partial(METHODS[method].fit, trial, METHODS[method].options(), 0)


def gains_of(method, trial):
    if method == "aipwe":
        return treatment_gains(trial, fit_glm(trial).predict(trial.markers))
    return treatment_gains(trial, np.full((trial.size, 2), trial.outcome.mean()))


def search_row(method, size, replicates):
    """Our time is the whole fit, working model included; genoud's is the search alone."""
    trials = [draw_trial(scenario, size, seed) for scenario in SCENARIOS for seed in range(replicates)]
    problems = {f"p{k}": pd.DataFrame(np.c_[each.markers, gains_of(method, each)]) for k, each in enumerate(trials)}
    found = run_r("speed_search.R", **problems)
    ours, theirs, lead = [], [], []
    for trial, name in zip(trials, problems, strict=True):
        fit = default_fit(method, trial)
        ours.append(processor_seconds(fit))
        theirs.append(found[name]["seconds"])
        rules = fit().rule, LinearScore(np.array(found[name]["coefficients"]))
        lead.append(-np.diff([np.mean(gains_of(method, trial) * (r.score(trial.markers) > 0)) for r in rules])[0])
    lead = np.round(lead, 12)
    times = f"{1000 * np.mean(ours):.1f}", f"{1000 * np.mean(theirs):.0f}", f"{np.mean(theirs) / np.mean(ours):.0f}x"
    return method, size, *times, f"{lead.mean():+.5f}", f"{sum(lead > 0)} / {sum(lead == 0)} / {sum(lead < 0)}"


def search_table(replicates):
    header = "method", "patients", "ours, ms", "genoud, ms", "speed-up", "our lead in criterion", "better / tie / worse"
    print_table(header, [search_row(method, size, replicates) for size in (500, 5000) for method in ("ipwe", "aipwe")])


def quickest(models, markers, gains, lam, optimum):
    """The least processor time among the scikit-learn models that reach the optimum."""
    weight, times = np.abs(gains) / np.abs(gains).sum(), []
    for model in models:
        seconds = processor_seconds(partial(model.fit, markers, gains > 0, weight), repeats=1, warm=False)
        loss = weight @ np.maximum(0, 1 - np.sign(gains) * model.decision_function(markers))
        if loss + lam * np.sum(model.coef_**2) <= optimum * (1 + SAME_OBJECTIVE):
            again = (
                processor_seconds(partial(model.fit, markers, gains > 0, weight), warm=False) if seconds < 1 else 9e9
            )
            times.append(min(seconds, again))
    return min(times, default=np.inf)


def hinge_row(size, columns, lam):
    trial = draw_trial(1, size, 0, columns - 3)
    markers, gains, cost = trial.markers, gains_of("ipwe", trial), 1 / (2 * lam)
    ours = processor_seconds(lambda: HingeProblem.of(markers, gains).solve(lam), repeats=5)
    optimum = HingeProblem.of(markers, gains).solve(lam).objective
    svcs = [SVC(kernel="linear", C=cost, tol=tol) for tol in (1e-2, 1e-4, 1e-7) if size <= LARGEST_FOR_SVC]
    # LinearSVC penalises the intercept, so it solves the same problem only when that is scaled up.
    linears = [
        LinearSVC(loss="hinge", C=cost, tol=tol, intercept_scaling=scaling, random_state=0)
        for tol in (1e-1, 1e-2, 1e-4, 1e-7)
        for scaling in (1, 10, 100)
    ]
    theirs = [quickest(models, markers, gains, lam, optimum) for models in (svcs, linears)]
    cells = [f"{1000 * seconds:.2f}" if np.isfinite(seconds) else "-" for seconds in (ours, *theirs)]
    return size, columns, lam, *cells, f"{min(theirs) / ours:.1f}x" if np.isfinite(min(theirs)) else "-"


def hinge_table():
    warnings.simplefilter("ignore", ConvergenceWarning)
    shapes = (500, 3), (5000, 3), (20_000, 3), (100_000, 3), (5000, 20), (400, 2000)
    header = "patients", "markers", "lam", "ours, ms", "SVC, ms", "LinearSVC, ms", "speed-up over the quicker"
    print_table(header, [hinge_row(*shape, lam) for shape in shapes for lam in (0.1, 0.01, 0.001)])
    print(f"A dash: no setting reached the optimum. SVC is not run above {LARGEST_FOR_SVC} patients.")


def scale_table():
    methods, rows = ("ipwe", "aipwe", "owl"), []
    for size, columns in (500, 3), (5000, 3), (20_000, 3), (100_000, 3), (100_000, 50), (400, 2000):
        trial = draw_trial(1, size, 0, columns - 3)
        seconds = [processor_seconds(default_fit(method, trial), 1, warm=size <= 500) for method in methods]
        rows.append((size, columns, *(f"{each:.3f}" for each in seconds)))
    print_table(("patients", "markers", *(f"default {method}, s" for method in methods)), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["search", "hinge", "scale"])
    parser.add_argument("--replicates", type=int, default=3, help="trials from each scenario, for `search`")
    arguments = parser.parse_args()
    tables = {"search": partial(search_table, arguments.replicates), "hinge": hinge_table, "scale": scale_table}
    with threadpool_limits(1):
        for table in arguments.tables:
            tables[table]()
            print()
