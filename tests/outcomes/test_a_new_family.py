import numpy as np
import pytest

import rxrule
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.registry import FAMILIES
from rxrule.report import render
from tests.support import scenario_trial


class LogAmount(Family):
    """The example of docs/architecture.md."""

    name = "log_amount"

    def read(self, rows, spec):
        return Outcome(np.log(rows.numbers(spec.outcome, "outcome")))

    def describe(self, spec):
        return f"mean logarithm of {spec.outcome}"

    def unit(self, spec):
        return "log units"


def test_one_class_and_its_line_in_the_registry_reach_the_fit_the_file_and_the_report(monkeypatch, tmp_path):
    frame, spec = scenario_trial()
    spec |= {"method": "logistic_mle", "repeats": 2}
    frame["D"] = frame["D"] + np.random.default_rng(0).standard_normal(len(frame))
    plain = rxrule.fit(frame, **spec)
    families = {LogAmount.name: LogAmount(), **FAMILIES}
    for module in ("registry", "scale"):
        monkeypatch.setattr(f"rxrule.outcomes.{module}.FAMILIES", families)
    rxrule.fit(frame.assign(D=np.exp(frame["D"])), **spec).save(tmp_path / "model")
    model = rxrule.load(tmp_path / "model")
    assert model.evaluation.value.estimate == pytest.approx(plain.evaluation.value.estimate)
    assert "mean logarithm of D" in render(model.card)
