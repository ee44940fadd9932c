"""Every method that fits a diagnostic score, by name."""

from rxrule.diagnostic import auc_boost, pauc_boost

DIAGNOSTIC_METHODS = frozendict(pauc_boost=pauc_boost.METHOD, auc_boost=auc_boost.METHOD)
