"""AUCBoost (Komori and Eguchi 2010): pAUCBoost over the whole ROC curve. `window` is only for the pAUC reported."""

from rxrule.diagnostic.pauc_boost import SOURCE, DiagnosticMethod, ScoreOptions
from rxrule.kernels.pauc.roc import WHOLE_CURVE

METHOD = DiagnosticMethod(
    ScoreOptions,
    target=lambda _: WHOLE_CURVE,
    fitted_by=f"AUCBoost, which maximises the area under the whole ROC curve, {SOURCE}",
)
