"""One spec gives the keywords, the estimators' parameters and the documentation of `fit`."""

import subprocess
import sys

import pytest

import rxrule
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.trial.spec import TreatmentSpec
from tests.python import write_keywords


def test_the_typed_keywords_are_those_of_the_spec():
    remedy = "The spec has changed. Run: python -m tests.python.write_keywords"
    assert write_keywords.TARGET.read_text(encoding="utf-8") == write_keywords.source(), remedy


def test_a_scores_fields_are_among_a_rules():
    """The flags and the help of `fit` are made from the rule's alone."""
    assert DiagnosticSpec.model_fields.keys() <= TreatmentSpec.model_fields.keys()


def test_help_lists_every_keyword():
    for name in [*TreatmentSpec.model_fields, "data", "progress", "sheet"]:
        assert f"\n    {name}: " in rxrule.fit.__doc__


@pytest.mark.slow
def test_a_type_checker_knows_the_keywords_and_the_kind_of_model(tmp_path):
    (tmp_path / "analysis.py").write_text(
        """import rxrule
rule = rxrule.fit("t.csv", treatment="t", control=0, outcome="y", event=1, outcome_is="bad", markers=["a"])
rule.recommend({"a": 1})
rxrule.fit("t.csv", method="pauc_boost", outcome="y", markers=["a"]).score({"a": 1})
rxrule.TreatmentRule(control="placebo", outcome_is="good", threshold=0.1)
rxrule.TreatmentRule(outcome_is="worse")
rule.validate("u.csv", horizn=5)
rxrule.fit("t.csv", treatment="t", outcome="y", outcome_is="bad", markers=["a"])
"""
    )
    command = [sys.executable, "-m", "mypy", tmp_path / "analysis.py"]
    printed = subprocess.run(command, cwd=write_keywords.TARGET.parents[2], capture_output=True, text=True).stdout
    faults = [line for line in printed.splitlines() if "analysis.py" in line and ": error:" in line]
    assert [line.split(":")[1] for line in faults] == ["6", "7", "8"], printed
