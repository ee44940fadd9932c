"""scikit-learn estimators. Their parameters are the fields of the fit spec, and they fit through `rxrule.fit`."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from rxrule.cohort.cohort import learn
from rxrule.decision.decision import choose
from rxrule.errors import InputError
from rxrule.evaluation.assessment import contest_of
from rxrule.evaluation.cross_fit import judge_fixed_rule
from rxrule.fitting.analysis import Analysis, prepare
from rxrule.fitting.specs import parse_spec
from rxrule.frames import as_frame
from rxrule.interface import fit
from rxrule.kernels.arrays import Floats
from rxrule.kernels.threads import numerical_work
from rxrule.keywords import ClassifierParameters, RuleParameters
from rxrule.models import DiagnosticModel, Model
from rxrule.outcomes.labels import OBVIOUS_CODINGS
from rxrule.trial.cells import key, keys, label, quoted

# The parameters that are no part of the spec.
_SWITCHES = ("extrapolate", "allow_missing")
_NOT_IN_SPEC = ("threads", *_SWITCHES)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _markers(self, X: Any, *, reset: bool = False) -> pd.DataFrame:
        """X with names for its columns: its own, or else x0, x1 and so on."""
        if not reset:
            check_is_fitted(self, "model_")
        if _has_names(X):
            table = as_frame(X)
        else:
            table = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, estimator=self)).infer_objects()
        validate_data(self, table, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(table.shape[1])])
        # As everywhere in scikit-learn, rows are matched by position and never by index.
        return table.set_axis(list(names), axis=1).reset_index(drop=True)

    def _trial(self, markers: pd.DataFrame, y: Any, **columns: Any) -> tuple[pd.DataFrame, dict[str, Any]]:
        """One table of the markers, `y` and these further columns, and the spec that names its parts."""
        spec = {name: value for name, value in self.get_params().items() if value is not None}
        spec = {name: value for name, value in spec.items() if name not in _NOT_IN_SPEC}
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.", field="y")
        parts = {}
        if _has_names(y):
            parts["y"] = as_frame(y)
            if parts["y"].shape[1] == 1:
                spec.setdefault("outcome", parts["y"].columns[0])
        else:
            columns = {"outcome": y, **columns}
        for field, cells in columns.items():
            name = getattr(cells, "name", None)
            spec.setdefault(field, name if isinstance(name, str) and name else field)
            parts[field] = _column(cells).to_frame(spec[field])
        for field, part in parts.items():
            if len(part) != len(markers):
                raise InputError(f"X has {len(markers):,} rows, but `{field}` has {len(part):,}.", field=field)
            if shared := [str(name) for name in part.columns if name in markers.columns]:
                raise InputError(f"X holds only markers, but {quoted(shared)} is also `{field}`. Drop it.", field="X")
        table = pd.concat([markers, *(part.reset_index(drop=True) for part in parts.values())], axis=1)
        # A `y` that is a table may hold the treatment column too.
        table = table.loc[:, ~table.columns.duplicated(keep="last")]
        return table, spec | {"markers": list(markers.columns)}

    def _switches(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SWITCHES}


class TreatmentRule(RuleParameters, _Estimator):
    """A treatment rule as a scikit-learn estimator.

    The parameters are the keywords of `rxrule.fit`, with `extrapolate` and `allow_missing` for new patients. `control`
    and `outcome_is` are required. Every column of X is a marker. Where the spec names further columns, such as `time`,
    `cluster` or `weights`, y is a table that holds them, and `outcome` names the outcome among them.

    Attributes:
        model_: the `rxrule.Model`, with its evaluation and report.
        arms_: the arms as `treatment` had them, control first.

    >>> rule = TreatmentRule(outcome_is="bad", control=0).fit(X, y, treatment=t)
    >>> rule.predict(X), rule.effect(X), rule.model_.evaluation.verdict
    >>> with sklearn.config_context(enable_metadata_routing=True):
    ...     cross_val_score(rule, X, y, params={"treatment": t})
    """

    # Neither call can do without it, so it need not be asked for with `set_fit_request`.
    __metadata_request__fit = {"treatment": True}  # noqa: RUF012
    __metadata_request__score = {"treatment": True}  # noqa: RUF012

    def fit(self, X: Any, y: Any, *, treatment: Any = None) -> Self:
        """Fit and evaluate the rule on markers `X`, outcomes `y`, and the arm that each patient had."""
        table, spec = self._trial(self._markers(X, reset=True), y, treatment=_required(treatment))
        model = fit(table, threads=self.threads, **spec)
        assert isinstance(model, Model)
        self.arms_ = _as_given(table[spec["treatment"]], model.arms)
        self.model_ = model
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each patient's recommended arm. Unless `follow` is `rule`, the evidence may make it one arm for all."""
        arms = self._answers(X)["recommendation"]
        return self.arms_[pd.Index(self.model_.arms).get_indexer(pd.Index(arms))]

    def effect(self, X: Any) -> Floats:
        """Each patient's benefit over control: above 0 is better, whether the outcome is good or bad.

        With more than two arms there is a column for each of `arms_[1:]`. A method that only chooses gives NaN.
        """
        answers, others = self._answers(X), self.model_.arms[1:]
        benefit = answers["benefit"] if len(others) == 1 else answers[[f"benefit_{arm}" for arm in others]]
        return np.asarray(benefit, float)

    def score(self, X: Any, y: Any, sample_weight: None = None, *, treatment: Any = None) -> float:
        """The doubly robust value of following `predict`, net of any threshold and harm; negated for a bad outcome.

        It is the mean of each patient's score for the recommended arm (Zhang et al. 2012). The scores are cross-fitted
        among these patients alone, so rules that are scored on the same patients are compared on the same scores.
        On the patients that the rule was fitted to it is too good. `sample_weight` is here because a Pipeline always
        sends it; sampling weights are the column of y that `weights` names.
        """
        if sample_weight is not None:
            raise InputError("Put sampling weights in a column of y, and name it under `weights`.", field="weights")
        table, spec = self._trial(self._markers(X), y, treatment=_required(treatment))
        analysis = prepare(table, parse_spec(spec))
        assert isinstance(analysis, Analysis)
        cohort, settled = analysis.cohort, analysis.card.spec
        # Some fold always holds the highest value, or the only gap. `prepare` has refused any that is wild.
        answers = self._answers(X, extrapolate=True, allow_missing=True)
        design, given = cohort.design, answers["recommendation"].iloc[analysis.reading.rows.kept].map(key)
        if absent := set(given) - keys(design.arms):
            message = f"The rule recommends {quoted(sorted(absent))}, which none of these patients had."
            raise InputError(f"{message} Score it on more patients.", field="treatment")
        utility = np.column_stack([given == key(arm) for arm in design.arms]).astype(float)
        with numerical_work(self.threads):
            sample = judge_fixed_rule(cohort, utility, gives_outcomes=False, repeats=settled.repeats, seed=settled.seed)
            preparation = learn(cohort)
            contest = contest_of(analysis.reading, preparation, preparation.trial(cohort), sample, settled)
        net = contest.net_scores.mean(axis=0)[np.arange(cohort.size), choose(utility)]
        return float(np.sign(design.scale.slope) * design.scale.natural(float(cohort.sampling.mean(net))))

    def _answers(self, X: Any, **switches: bool) -> pd.DataFrame:
        markers = self._markers(X)
        return self.model_.recommend(markers, intervals=False, follow=self.follow, **self._switches() | switches)


class DiagnosticClassifier(ClassifierParameters, ClassifierMixin, _Estimator):  # type: ignore[misc]
    """pAUCBoost, or AUCBoost, as a scikit-learn classifier of two classes.

    The parameters are the keywords of `rxrule.fit` for these methods. `event` names the cases' class, and is optional
    only for 0/1, true/false or yes/no, because the partial area treats cases and controls differently.

    Attributes:
        model_: the `rxrule.DiagnosticModel`, with its evaluation and report.
        classes_: the two classes, sorted.

    >>> DiagnosticClassifier(options={"window": [0, 0.1]}).fit(X, y).decision_function(X)
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Fit and evaluate the score on markers `X` and classes `y`."""
        table, spec = self._trial(self._markers(X, reset=True), y)
        outcome = parse_spec(spec).outcome
        classes = np.unique(table[outcome].dropna().to_numpy())
        if len(classes) != 2:
            kind = (
                "continuous values" if classes.dtype.kind == "f" and (classes != classes.round()).any() else "class(es)"
            )
            raise InputError(f"Only binary classification is supported, but y has {len(classes)} {kind}.", field="y")
        model = fit(table, threads=self.threads, **spec)
        assert isinstance(model, DiagnosticModel)
        self.classes_, self.model_ = classes, model
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The cases' class where the score is above the cut-off that holds the false-positive rate."""
        positive, case = self._answers(X)["positive"].to_numpy(), self._place_of_case()
        return np.asarray(self.classes_[np.where(positive, case, 1 - case)])

    def decision_function(self, X: Any) -> Floats:
        """The score less its cut-off. As scikit-learn requires, it is signed so that more points to `classes_[1]`."""
        answers = self._answers(X)
        margin = np.asarray(answers["score"] - answers["cut_off"], float)
        # A patient who is exactly at the cut-off is no case.
        return margin if self._place_of_case() else np.where(margin == 0, np.finfo(float).tiny, -margin)

    def _place_of_case(self) -> int:
        cases = keys(self.model_.card.spec.event or [yes for _, yes in OBVIOUS_CODINGS])
        return int(key(label(self.classes_[1])) in cases)

    def _answers(self, X: Any) -> pd.DataFrame:
        markers = self._markers(X)
        return self.model_.score(markers, **self._switches())


def _has_names(data: Any) -> bool:
    structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    return structured or (isinstance(data, dict) and not issparse(data)) or hasattr(data, "columns")


def _column(cells: Any) -> pd.Series[Any]:
    if isinstance(cells, pd.Series):
        return cells
    # NumPy would turn the NaN in a list of labels into the label "nan".
    return pd.Series(
        column_or_1d(np.array(cells, object) if isinstance(cells, list) else cells, warn=True)
    ).infer_objects()


def _required(treatment: Any) -> Any:
    if treatment is None:
        raise InputError(
            "`treatment`, each patient's arm, is required. In a Pipeline or in cross-validation, first call "
            "sklearn.set_config(enable_metadata_routing=True).",
            field="treatment",
        )
    return treatment


def _as_given(treatment: pd.Series[Any], arms: list[str]) -> np.ndarray:
    """The model's arms, which are text, as the values that the column holds."""
    values = treatment.dropna().drop_duplicates().to_numpy()
    place_of = {key(label(value)): place for place, value in enumerate(values)}
    return np.asarray(values[[place_of[key(arm)] for arm in arms]])
