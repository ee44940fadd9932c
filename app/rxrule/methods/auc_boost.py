"""AUCBoost (Komori and Eguchi 2010): pAUCBoost over the whole ROC curve. `window` is only for the pAUC reported."""

from rxrule.learners.roc import WHOLE_CURVE
from rxrule.methods.pauc_boost import DiagnosticMethod, ScoreOptions

METHOD = DiagnosticMethod(ScoreOptions, target=lambda _: WHOLE_CURVE)
