"""The `prediction` block of an evaluation."""

from pydantic import Field

from rxrule.evaluation.estimates import Estimate, Result


class CalibrationPoint(Result):
    """A tenth of the patients, or in a small trial a fifth, by the outcome predicted on the arm that they got."""

    predicted: float
    observed: Estimate


class Prediction(Result):
    """A figure is null where the outcomes or the predictions vary too little to give it."""

    c_statistic: Estimate | None = Field(
        description="Of two patients with different outcomes, the chance that the predictions put them in the right "
        "order: 0.5 is a coin's toss. Null for a method that gives only a score."
    )
    calibration_slope: Estimate | None = Field(
        description="Of the outcome on its prediction, on the link's scale: 1 is right, and less means that the "
        "predictions are too extreme. Null for a method that gives only a score."
    )
    c_for_benefit: Estimate | None = Field(
        description="The c-statistic of predicted benefit, against the difference in outcome within pairs of a "
        "treated patient and a control who are matched on it (van Klaveren et al. 2018). Over 0.6 is rare."
    )
    calibration: list[CalibrationPoint] = Field(
        description="From the lowest prediction to the highest, on the outcome's own scale. Empty for a score."
    )
