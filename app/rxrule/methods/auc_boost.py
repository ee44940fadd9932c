"""AUCBoost (Komori and Eguchi 2010): pAUCBoost over the whole ROC curve. `window` only sets the pAUC reported."""

from rxrule.learners.roc import WHOLE_CURVE
from rxrule.methods.pauc_boost import DiagnosticMethod, FittedScore, ScoreOptions, fit_score
from rxrule.trial.study import Study


def fit(study: Study, options: ScoreOptions, seed: int) -> FittedScore:
    return fit_score(study, options, seed, WHOLE_CURVE)


METHOD = DiagnosticMethod(ScoreOptions, fit)
