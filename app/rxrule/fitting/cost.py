"""About how long a fit will take, told from its size before anything is fitted.

One refit is taken to cost `start + rate × patients × markers^0.8` seconds of one core. The constants were fitted by
eye to `python -m benchmarks.wide methods evaluations`, and are mostly within a factor of four.
"""

from typing import Any

from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.evaluation.cross_fit import FOLDS, repeats_needed
from rxrule.evaluation.one_fit import MOST_PATIENTS
from rxrule.fitting.specs import Spec
from rxrule.methods.registry import METHODS

# The factor by which an estimate may well be wrong.
MARGIN = 4
_MARKER_POWER = 0.8
# It is two or four, by the study's size.
_DIAGNOSTIC_REPEATS = 3
# A `Method.fit_final`, in refits.
_THOROUGH_FIT = 6
# By method: `start`, and `rate` in microseconds.
_COSTS = frozendict(
    auto=(0.08, 3),
    logistic_mle=(0.002, 1.2),
    tree=(0.002, 0.7),
    tree_boosting=(0.002, 13),
    adaboost=(0.02, 18),
    pauc_boost=(0.02, 10),
    auc_boost=(0.03, 40),
)
_OTHER_METHODS = (0.005, 3)


def refit_seconds(spec: Spec, options: Any, patients: int, markers: int) -> float:
    """One fit of the method, with no evaluation. A booster's time goes with its `rounds`."""
    start, rate = _COSTS.get(spec.method, _OTHER_METHODS)
    rounds = type(options).model_fields.get("rounds")
    longer = options.rounds / rounds.default if rounds and rounds.default else 1
    outcomes = 2 if getattr(spec, "harm", None) else 1
    return outcomes * float(start + 1e-6 * rate * longer * patients * markers**_MARKER_POWER)


def refits(spec: Spec, patients: int) -> int:
    """How many fits the model and its evaluation need."""
    if isinstance(spec, DiagnosticSpec):
        return 1 if spec.evaluation == "none" else 1 + FOLDS * _DIAGNOSTIC_REPEATS
    thorough = METHODS[spec.method].fit_final is not None
    final = _THOROUGH_FIT if thorough else 1
    if spec.evaluation == "none":
        return final
    folds = 0 if thorough and patients <= MOST_PATIENTS else FOLDS * repeats_needed(spec.repeats, patients)
    each_resample = {"bootstrap": 1, "double_bootstrap": 1 + spec.inner_resamples}.get(spec.evaluation, 0)
    return final + folds + spec.resamples * each_resample
