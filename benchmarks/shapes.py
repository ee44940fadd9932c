"""Twenty-four simulated trials with known benefit, in eight families of three.

One shape of each family, chosen by lot before anything was fitted, is held out: it is for reporting, never for tuning.
The outcome is bad. A continuous one has noise of standard deviation 0.5, so that its regret compares with a risk's.
The shapes on real markers read them from the folder that RXRULE_TEST_DATA names.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats.qmc import Sobol

from rxrule.simulation.scenarios import DIMENSIONS, SCENARIOS

NOISE = 0.5
TEST_POINTS = 2048


@dataclass(frozen=True)
class Shape:
    dimensions: int
    # Uniform points -> markers, with a column for each level of a category.
    markers: Callable
    # (markers by patients, arm) -> the expected outcome.
    expected: Callable
    binary: bool = True

    def draw(self, size, rng):
        """Markers, arm and outcome."""
        markers, arm = self.markers(rng.random((size, self.dimensions))), rng.integers(0, 2, size)
        mean = self.expected(markers.T, arm)
        return markers, arm, 1.0 * (rng.random(size) < mean) if self.binary else rng.normal(mean, NOISE)

    def test_set(self):
        """Quasi-random new patients, and their true benefit."""
        markers = self.markers(Sobol(self.dimensions, seed=0).random(TEST_POINTS))
        return markers, self.expected(markers.T, 0) - self.expected(markers.T, 1)


def regret(benefit, estimate):
    """The best possible θ less that of treating where `estimate` is positive."""
    return float(np.mean(np.abs(benefit) * ((estimate > 0) != (benefit > 0))))


def normal(uniform):
    return ndtri(np.clip(uniform, 1e-9, 1 - 1e-9))


def flat(uniform):
    return 2 * uniform - 1


def chained(uniform, correlation=0.7):
    markers = normal(uniform)
    for column in range(1, markers.shape[1]):
        markers[:, column] = correlation * markers[:, column - 1] + np.sqrt(1 - correlation**2) * markers[:, column]
    return markers


def one_factor(uniform):
    return np.sqrt(0.5) * (normal(uniform[:, 1:]) + normal(uniform[:, :1]))


def skewed(uniform):
    return np.exp(chained(uniform, 0.3))


def mixed(uniform):
    """Three numbers, four flags, then categories of four levels (columns 7 to 10) and five (11 to 15)."""
    first, second = np.searchsorted([0.4, 0.7, 0.9], uniform[:, 7]), (5 * uniform[:, 8]).astype(int)
    flags = uniform[:, 3:7] < [0.5, 0.3, 0.2, 0.4]
    return np.column_stack([normal(uniform[:, :3]), flags, np.eye(4)[first], np.eye(5)[second]])


def genotypes(uniform):
    return 1.0 * (uniform > 0.49) + (uniform > 0.91)


@cache
def _real_table(name, columns):
    table = pd.read_csv(Path(os.environ["RXRULE_TEST_DATA"]) / "data" / f"{name}.csv", encoding="latin-1")
    return pd.get_dummies(table[columns.split()].dropna(), drop_first=True).to_numpy(float)


def real(name, columns):
    """Patients drawn from a real trial. Numbers come first, in the order given, then the indicators of text columns."""

    def markers(uniform):
        table = _real_table(name, columns)
        return table[(uniform[:, 0] * len(table)).astype(int)]

    return markers


def logistic(dimensions, markers, baseline, effect):
    return Shape(dimensions, markers, lambda y, t: expit(baseline(y) + t * effect(y)))


def continuous(dimensions, markers, baseline, effect):
    return Shape(dimensions, markers, lambda y, t: baseline(y) + t * effect(y), binary=False)


def risk_against_harm(dimensions, markers, baseline, relative_risk, harm):
    """Treatment cuts everyone's risk by the same ratio, and carries a fixed risk of its own."""

    def expected(y, t):
        risk = expit(baseline(y))
        return np.where(t, 1 - (1 - relative_risk * risk) * (1 - harm), risk)

    return Shape(dimensions, markers, expected)


FAMILIES = {
    "subgroups": {
        "one threshold": logistic(8, normal, lambda y: -0.5 + 0.5 * y[1], lambda y: 0.5 - 1.5 * (y[0] > 0.4)),
        "corner": logistic(
            6, flat, lambda y: -0.3 + 0.6 * y[0] - 0.5 * y[2], lambda y: 0.4 - 1.8 * (y[0] > -0.2) * (y[1] < 0.1)
        ),
        "band": logistic(
            5, normal, lambda y: -0.4 + 0.7 * (y[1] > 0) + 0.3 * y[2], lambda y: 0.6 - 1.4 * (abs(y[0] - 0.2) < 0.7)
        ),
    },
    "mostly noise": {
        "two of 50": logistic(50, normal, lambda y: -0.5 + 0.6 * y[2] - 0.4 * y[3], lambda y: 0.8 * y[0] - 0.5 * y[1]),
        "step among 30": logistic(
            30, flat, lambda y: -0.4 + y[1] + 0.8 * y[2] ** 2, lambda y: -0.8 + 1.6 * (y[0] > 0.3)
        ),
        "ten weak of 20": logistic(
            20, normal, lambda y: -0.3 + 0.25 * y[5:13].sum(axis=0), lambda y: -0.1 + 0.25 * y[:10].sum(axis=0)
        ),
    },
    "correlated or skewed": {
        "chain of 15": logistic(
            15, chained, lambda y: -0.6 + 0.5 * y[3] + 0.4 * y[9], lambda y: -0.2 + 0.7 * y[4] - 0.6 * y[11]
        ),
        "common factor": logistic(
            13, one_factor, lambda y: -0.7 + 0.6 * y[0], lambda y: -0.2 + 1.2 * np.tanh(y[:6].mean(axis=0))
        ),
        "log-normal": logistic(
            8, skewed, lambda y: -0.6 + 0.5 * np.log(y[1]), lambda y: 1.1 - 2.6 * y[0] / (1 + y[0]) + 0.4 * (y[2] > 2)
        ),
    },
    "categories": {
        "levels": logistic(
            9, mixed, lambda y: -0.6 + 0.5 * y[0] + 0.6 * y[4], lambda y: 0.4 - 1.3 * y[8] - 0.9 * y[10] - 0.4 * y[3]
        ),
        "slope in one sex": logistic(
            9, mixed, lambda y: -0.4 + 0.4 * y[1] - 0.5 * y[3] + 0.5 * y[12], lambda y: -0.25 + 1.2 * y[3] * y[0]
        ),
        "genotypes": logistic(
            20, genotypes, lambda y: -0.8 + 0.4 * y[3] + 0.3 * y[4], lambda y: 0.5 - (y[0] > 0) - 0.9 * (y[1] == 2)
        ),
    },
    "rare events, or benefit that follows risk": {
        "rare, linear": logistic(6, normal, lambda y: -3.0 + 0.6 * y[0] + 0.4 * y[1], lambda y: -0.2 + 0.8 * y[2]),
        "risk against harm": risk_against_harm(
            10, normal, lambda y: -1.3 + 0.9 * y[0] + 0.7 * y[1] - 0.5 * y[2] + 0.4 * y[3], 0.55, 0.1
        ),
        "rare, risk against harm": risk_against_harm(
            8, chained, lambda y: -2.7 + 0.8 * y[0] + 0.6 * y[4] + 0.7 * (y[7] > 1), 0.45, 0.04
        ),
    },
    "no heterogeneity": {
        "same odds ratio": logistic(10, normal, lambda y: -0.7 + 0.7 * y[0] - 0.5 * y[1], lambda y: -0.4),
        "same harm, rough baseline": logistic(
            12, flat, lambda y: -0.9 + 1.2 * (y[0] > 0) + 1.5 * y[1] * y[2] + np.sin(3 * y[3]), lambda y: 0.35
        ),
        "same shift": continuous(
            15, chained, lambda y: 0.3 * y[0] + 0.25 * abs(y[5]) - 0.15 * y[8] * y[12], lambda y: -0.08
        ),
    },
    "curves": {
        "wave": continuous(
            6,
            flat,
            lambda y: 0.5 * np.sin(np.pi * y[0] * y[1]) + 0.4 * y[2] ** 2 + 0.2 * y[3],
            lambda y: 0.25 * np.sin(4 * y[0]) + 0.1 * y[4],
        ),
        "disc": logistic(
            7, normal, lambda y: -0.3 + 0.4 * y[2], lambda y: 0.7 - 2.2 * np.exp(-((y[0] - 0.3) ** 2 + y[1] ** 2) / 2)
        ),
        "larger of two": continuous(
            10,
            normal,
            lambda y: 0.3 * np.maximum(y[0] + y[2], 0) + 0.2 * y[3],
            lambda y: 0.25 * np.maximum(y[0], y[1]) - 0.15,
        ),
    },
    "real markers": {
        "stroke": logistic(
            1,
            real("ist_subset", "AGE RSBP RDELAY RCONSC SEX RSLEEP RCT RVISINF RDEF1 RDEF2 STYPE"),
            lambda y: 0.9 + 0.05 * (y[0] - 72) - 1.2 * y[3] + 0.4 * y[7],
            lambda y: -0.9 + 0.035 * y[2] + 0.6 * (y[1] > 180),
        ),
        "HIV": continuous(
            1,
            real("actg175", "age wtkg cd40 cd80 karnof hemo homo drugs race gender str2 symptom"),
            lambda y: -0.003 * (y[2] - 350) + 0.2 * y[10],
            lambda y: -0.02 + 0.25 * np.log((y[2] + 50) / (y[3] + 50) / 0.4) - 0.01 * (y[0] - 35) * y[6],
        ),
        "colon": logistic(
            1,
            real("colon", "age nodes sex obstruct perfor adhere differ extent surg"),
            lambda y: -1.0 + 0.7 * np.log1p(y[1]) + 0.5 * (y[7] - 3) + 0.3 * y[3],
            lambda y: 0.2 - 1.1 * (y[1] > 3) - 0.4 * y[2] + 0.05 * np.maximum(y[0] - 60, 0),
        ),
    },
}

_LOTS = np.random.default_rng(2014).integers(0, 3, len(FAMILIES))
HELD_OUT = {
    name: family[name] for family, lot in zip(FAMILIES.values(), _LOTS, strict=True) for name in [[*family][lot]]
}
TUNING = {name: shape for family in FAMILIES.values() for name, shape in family.items() if name not in HELD_OUT}
PAPER = {f"scenario {number}": Shape(DIMENSIONS, each.markers, each.risk) for number, each in SCENARIOS.items()}
SUITES = {"paper": PAPER, "tuning": TUNING, "held_out": HELD_OUT}
