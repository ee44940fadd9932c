"""Simulated trials whose best rule is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

SPEC = {"treatment": "arm", "control": "none", "outcome": "stroke", "outcome_is": "bad", "markers": ["x", "z", "group"]}
HARM = {"outcome": "bleed", "weight": 2}


def risks(frame):
    """Of a stroke and of a bleed, each by (none, drug). The drug prevents strokes by x, and causes bleeds by z."""
    stroke = np.column_stack([expit(0.3 * frame.x), expit(-1 - 0.6 * frame.x)])
    return stroke, np.column_stack([np.full(len(frame), 0.05), expit(-2 + frame.z)])


def trial(size=2000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(size, 2)), columns=["x", "z"]).assign(group=rng.choice([*"abc"], size))
    arm = rng.integers(0, 2, size)
    stroke, bleed = (1 * (rng.random(size) < risk[np.arange(size), arm]) for risk in risks(frame))
    return frame.assign(arm=np.array(["none", "drug"])[arm], stroke=stroke, bleed=bleed)


def net_benefit(frame, weight=0):
    stroke, bleed = risks(frame)
    return stroke[:, 0] - stroke[:, 1] - weight * (bleed[:, 1] - bleed[:, 0])


def treated(model, frame):
    return (model.recommend(frame, intervals=False, extrapolate=True)["recommendation"] != "none").to_numpy()


def three_arms(size=1500, seed=0):
    """Arm a gains 2 + x, and arm b gains 3."""
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=size), rng.choice(["none", "a", "b"], size)
    frame = pd.DataFrame({"x": x, "arm": arm, "y": (arm == "a") * (2 + x) + (arm == "b") * 3 + rng.normal(size=size)})
    return frame, SPEC | {"outcome": "y", "outcome_is": "good", "markers": ["x"], "method": "logistic_mle"}
