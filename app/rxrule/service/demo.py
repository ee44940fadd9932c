"""The ids and specs of the simulated trials and their models: fixed, so that every example works as it is written."""

from typing import Any

from rxrule.simulation.demo import DEMO_SPEC

DATASET, SECOND_DATASET = "demo", "demo-second"
MODEL, OTHER_MODEL, SCORE_MODEL = "demo", "demo-mle", "demo-score"
# Not evaluated, because that would take longer than the other fits together and hold up the first start.
SCORE_SPEC: dict[str, Any] = {
    "method": "auc_boost",
    "evaluation": "none",
    "outcome": DEMO_SPEC["outcome"],
    "markers": DEMO_SPEC["markers"],
}
SPECS = {MODEL: DEMO_SPEC, OTHER_MODEL: DEMO_SPEC | {"method": "logistic_mle"}, SCORE_MODEL: SCORE_SPEC}
