"""Does hand-written code earn its place? python -m benchmarks.speed.libraries [PART ...]

It stays only where it makes a user's call at least twice as fast. Each row times one call of `rxrule.fit`, in processor
time on one thread: as it is, and with the part swapped for the library's. Where rxrule already uses the library, the
hand-written time is that of the call without the part, which no code could beat.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.svm import SVC, LinearSVC
from statsmodels.duration.hazard_regression import PHReg

import rxrule
from benchmarks.timing import ONE_THREAD, print_table, processor_seconds
from rxrule.cohort import hazards
from rxrule.cohort.sampling import Sampling
from rxrule.diagnostic import evaluation as diagnostic_evaluation
from rxrule.kernels.hinge.interior_point import Solution
from rxrule.kernels.hinge.problem import OPTIMAL, HingeProblem
from rxrule.kernels.threads import numerical_work
from rxrule.methods.shared import lasso
from rxrule.simulation.any_size import draw, spec

# Added to a copy of kernels/vector_math.py, where they replace the functions of the same names.
C_LIBRARY = """
import math
exp = inlined(lambda x: math.exp(x))
log = inlined(lambda x: math.log(x))
expit = inlined(lambda x: 1 / (1 + math.exp(-x)))
inverse_cube_root = inlined(lambda x: x ** (-1 / 3))
"""


def call(patients, markers, method, evaluation="none", **fields):
    trial = draw(patients, markers)
    name = f"`{method}`, {patients:,} × {markers:,}" + ("" if evaluation == "none" else ", evaluated")
    return name, partial(rxrule.fit, trial, threads=1, **spec(trial, method, evaluation=evaluation, **fields))


def seconds(fit):
    """A slow call is timed once."""
    first = processor_seconds(fit, 1, warm=False)
    return first if first > 1 else processor_seconds(fit, int(np.clip(0.3 / first, 3, 21)), warm=False)


def swapped(part, library, named_call, owner, attribute, replacement):
    name, fit = named_call
    fit()
    ours = seconds(fit)
    with patch.object(owner, attribute, replacement):
        return part, library, name, ours, seconds(fit)


def already_the_librarys(part, library, named_call, owner, attribute):
    (name, fit), original, spent = named_call, getattr(owner, attribute), []

    def timed(*arguments, **keywords):
        start = time.process_time()
        found = original(*arguments, **keywords)
        spent.append(time.process_time() - start)
        return found

    fit()
    with patch.object(owner, attribute, timed):
        whole = processor_seconds(lambda: [fit() for _ in range(5)], 1, warm=False)
    return part, library, name, (whole - sum(spent)) / 5, whole / 5


def descend_by_scikit_learn(problem, weight, beta, predictor, tolerance):
    """It keeps our screening and warm starts. Stretching the arms' intercepts all but lifts their penalty."""
    stretch = np.where(np.arange(len(beta)) < problem.contrast.shape[1], 1e3, 1.0)
    model = LogisticRegression(alpha=problem.penalty * len(weight), l1_ratio=1, fit_intercept=False, warm_start=True)
    model.coef_ = (beta / stretch)[None]
    beta[:] = model.fit(problem.design.T * stretch, problem.outcome, weight).coef_[0] * stretch
    predictor[:] = beta @ problem.design


def lasso_rows():
    for shape in ((300, 30), (300, 2000)):
        fit = call(*shape, "logistic_mle", options={"penalty": "lasso"})
        yield swapped("lasso", "`LogisticRegression`", fit, lasso, "descend", descend_by_scikit_learn)


def solve_by_svc(problem, lam, tolerance=None, tol=1e-3):
    """At its default `tol`, however near the optimum that is. The penalties share one kernel matrix."""
    side = problem.sided[0]
    features = (problem.sided[1:] * side).T
    if "gram" not in vars(problem):
        vars(problem)["gram"] = features @ features.T
    model = SVC(kernel="precomputed", C=1 / (2 * lam), tol=tol).fit(problem.gram, side, problem.weight)
    slopes = model.dual_coef_[0] @ features[model.support_]
    coefficients, penalty = np.r_[model.intercept_, slopes], lam * slopes @ slopes
    objective = problem.weight @ np.maximum(1 - coefficients @ problem.sided, 0) + penalty
    return Solution(coefficients, objective, objective - (2 * lam * np.abs(model.dual_coef_).sum() - penalty))


def solve_by_certified_svc(problem, lam, tolerance=OPTIMAL, solve=HingeProblem.solve):
    """In dual ascent's place: kept if it closes the duality gap, and otherwise left to the interior-point method."""
    found = solve_by_svc(problem, lam, tol=tolerance / 100)
    if found.gap <= tolerance * found.objective:
        return found
    with patch("rxrule.kernels.hinge.problem.dual_ascent", return_value=None):
        return solve(problem, lam, tolerance)


def solve_by_linear_svc(problem, lam, tolerance=None):
    """It penalises the intercept, so its problem is only near to ours."""
    side = problem.sided[0]
    model = LinearSVC(loss="hinge", C=1 / (2 * lam), intercept_scaling=10, random_state=0)
    model.fit((problem.sided[1:] * side).T, side, problem.weight)
    return Solution(np.r_[model.intercept_, model.coef_[0]], 0.0, 0.0)


def hinge_rows():
    for shape in ((500, 3), (2000, 30)):
        for library, solve in (("`SVC`", solve_by_svc), ("`LinearSVC`", solve_by_linear_svc)):
            yield swapped("interior point", library, call(*shape, "owl"), HingeProblem, "solve", solve)
    for fit in (call(300, 3, "owl", options={"kernel": "gaussian"}), call(300, 2000, "owl"), call(1000, 700, "owl")):
        yield swapped("dual ascent", "`SVC`", fit, HingeProblem, "solve", solve_by_svc)
        yield swapped("dual ascent", "`SVC`, certified", fit, HingeProblem, "solve", solve_by_certified_svc)


def slopes_by_statsmodels(columns, happened, weight, counts, at_risk, times_passed):
    """Unpenalised, which is its quickest: its ridge fit goes one coefficient at a time."""
    design = columns @ (loadings := hazards.principal_axes(columns).loadings)
    return loadings @ np.nan_to_num(PHReg(times_passed, design, happened).fit().params)


def cox_rows():
    fit = call(300, 3, "logistic_mle", "cross_fit", design="risk by a horizon", repeats=2)
    yield swapped("Cox model", "`PHReg`", fit, hazards, "_slopes", slopes_by_statsmodels)


def folds_by_scikit_learn(sampling, group, count, rng):
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=int(rng.integers(2**31)))
    return list(splitter.split(group, group, sampling.cluster))


def fold_rows():
    for patients in (300, 2000):
        fit = call(patients, 3, "logistic_mle", "cross_fit")
        yield swapped("fold splitter", "`StratifiedGroupKFold`", fit, Sampling, "folds", folds_by_scikit_learn)


def wilson_rows():
    fit = call(100, 3, "pauc_boost", "cross_fit")
    yield already_the_librarys("Wilson interval", "`proportion_confint`", fit, diagnostic_evaluation, "_interval")


def exp_rows():
    """Compiled kernels cannot be swapped, so a child process compiles a changed copy of the package."""
    name, fit = call(5000, 3, "logistic_boosting")
    script = "from benchmarks.speed.libraries import *; "
    script += "fit = call(5000, 3, 'logistic_boosting')[1]; fit(); print(seconds(fit))"
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(Path(rxrule.__file__).parent, Path(folder, "rxrule"))
        with (copy / "kernels" / "vector_math.py").open("a") as source:
            source.write(C_LIBRARY)
        settings = os.environ | ONE_THREAD | {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": folder}
        theirs = float(subprocess.check_output([sys.executable, "-c", script], env=settings))
    fit()
    yield "exp and log", "the C library's", name, seconds(fit), theirs


PARTS = {
    "lasso": lasso_rows,
    "hinge": hinge_rows,
    "cox": cox_rows,
    "folds": fold_rows,
    "wilson": wilson_rows,
    "exp": exp_rows,
}

if __name__ == "__main__":
    rows = (row for part in sys.argv[1:] or PARTS for row in PARTS[part]())
    # The libraries warn when they stop short of convergence, which only flatters their time.
    with numerical_work(1), warnings.catch_warnings(action="ignore"):
        print_table(
            ["part", "library", "call", "hand-written, ms", "library, ms", "ratio"],
            (
                (*names, f"{1e3 * ours:.1f}", f"{1e3 * theirs:.1f}", f"{theirs / ours:.1f}x")
                for *names, ours, theirs in rows
            ),
        )
