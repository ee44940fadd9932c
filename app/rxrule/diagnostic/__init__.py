"""Diagnostic scores: all that only `pauc_boost` and `auc_boost` use."""
