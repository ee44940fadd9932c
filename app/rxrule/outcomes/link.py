"""How a model's linear predictor gives the expected outcome. It is all that a method knows of the outcome's family."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Link:
    name: str
    # The kernels' switch between the logistic and the linear model.
    logistic: bool


LOGIT = Link("logit", logistic=True)
IDENTITY = Link("identity", logistic=False)
