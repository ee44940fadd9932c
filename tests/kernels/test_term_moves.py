import numpy as np
import pytest
from scipy.stats import gamma, multivariate_normal

from rxrule.kernels.terms.dictionary import (
    MARKER,
    ORDER,
    PATTERN,
    SHAPE,
    SHAPES,
    TERM_FIELDS,
    MarkersByArm,
    arm_patterns,
    dictionary_of,
)
from rxrule.kernels.terms.moves import MOVE_SHARES, UNIFORMS, ChainState, SharedNoise, TermPrior, explore, lay_terms
from rxrule.kernels.terms.ramps import FLAT, MOST_RAMPS
from rxrule.methods.auto.chain import ramp_choices

ROOM, ARMS = 30, 2
INDEPENDENT = SharedNoise(np.empty((0, 0), np.int64), np.empty((0, 0)))
# Poisson numbers of prognostic and effect terms.
MEAN_TERMS = np.array([2.0, 1.0])
ORDERS = np.array([[0.6, 0.3, 0.1], [0.3, 0.3, 0.4]])
SHAPE_SHARES = np.array([np.full(SHAPES, 1 / SHAPES), np.arange(1, SHAPES + 1) / 28])


def set_up(size, curvature, response, rng):
    values, proposed = rng.normal(size=(4, size)), np.array([0.7, 0.1, 0.1, 0.1])
    patterns, shares = arm_patterns(ARMS)
    intensity = np.log(MEAN_TERMS)[:, None] * np.ones(ROOM)
    prior = TermPrior(intensity, ORDERS, SHAPE_SHARES, shares, MOVE_SHARES, np.array([0.3, 0.5]), 3.0, proposed)
    terms, design = np.zeros((ROOM, TERM_FIELDS), np.int64), np.zeros((ROOM, size))
    state = ChainState(terms, design, np.ones(ROOM), np.ones(ROOM), np.zeros(ROOM), np.zeros((ROOM, ROOM)))
    design[0], design[1] = 1.0, np.arange(size) >= size // 2
    state.mean[:ARMS], state.covariance[:ARMS, :ARMS] = posterior(state, ARMS, curvature, response)
    return state, dictionary_of(values), MarkersByArm(values, np.array([0, size // 2, size]), patterns), prior


def posterior(state, count, curvature, response):
    design = state.design[:count]
    covariance = np.linalg.inv(
        (design * curvature) @ design.T + np.diag((state.unit_precision * state.squared_size)[:count])
    )
    return covariance @ design @ response, covariance


def test_without_data_the_moves_draw_from_the_prior_however_markers_are_proposed():
    rng, nothing = np.random.default_rng(0), np.zeros(8)
    state, *given = set_up(8, nothing, nothing, rng)
    count, seen = ARMS, []
    for _ in range(8000):
        count = explore(state, count, *given, nothing, nothing, INDEPENDENT, rng.random((60, UNIFORMS)))
        seen.append(state.terms[ARMS:count].copy())
    terms = np.concatenate(seen)

    def shares(choices):
        return np.bincount(choices[choices >= 0]) / (choices >= 0).sum()

    for role in (0, 1):
        own = terms[(terms[:, PATTERN] > 0) == role]
        assert len(own) / len(seen) == pytest.approx(MEAN_TERMS[role], rel=0.06)
        assert shares(own[:, ORDER] - 1) == pytest.approx(ORDERS[role], abs=0.025)
        assert shares(ramp_choices(own, SHAPE)) == pytest.approx(SHAPE_SHARES[role], abs=0.02)
    assert shares(ramp_choices(terms, MARKER)) == pytest.approx(0.25, abs=0.025)
    assert shares(terms[:, PATTERN] - 1) == pytest.approx(arm_patterns(ARMS)[1], abs=0.025)


def test_the_running_posterior_equals_one_solved_afresh_from_the_terms():
    rng = np.random.default_rng(1)
    curvature, response = rng.uniform(0.1, 2, 200), rng.normal(0, 2, 200)
    state, dictionary, sample, prior = set_up(200, curvature, response, rng)
    count = explore(
        state, ARMS, dictionary, sample, prior, curvature, response, INDEPENDENT, rng.random((3000, UNIFORMS))
    )
    assert count > ARMS + 2
    lay_terms(state, count, dictionary, sample, np.full((count, MOST_RAMPS, len(FLAT)), FLAT), np.zeros(count))
    mean, covariance = posterior(state, count, curvature, response)
    np.testing.assert_allclose(state.mean[:count], mean, atol=1e-8)
    np.testing.assert_allclose(state.covariance[:count, :count], covariance, atol=1e-8)


def test_the_chance_of_one_term_against_none_is_the_bayes_factor_found_by_brute_force():
    """A two-valued marker allows one single-ramp term in each pattern, so only its precision needs integrating."""

    rng, size = np.random.default_rng(2), 40
    flag, treated = np.arange(size) % 2.0, np.arange(size) >= size // 2
    outcome, curvature = rng.normal(0.9 * flag * treated), np.ones(size)
    state, _, sample, prior = set_up(size, curvature, outcome, rng)
    intensity = np.full((2, ROOM), -50.0)
    intensity[1, 0] = 0.0
    prior = prior._replace(intensity=intensity, orders=np.tile([1, 1e-30, 1e-30], (2, 1)), proposed=np.ones(1))
    given = dictionary_of(flag[None]), sample._replace(values=flag[None].copy())
    count, with_term = ARMS, 0
    for _ in range(6000):
        uniforms = rng.random((30, UNIFORMS))
        count = explore(state, count, *given, prior, curvature, outcome, INDEPENDENT, uniforms)
        with_term += count > ARMS

    without = np.eye(size) + state.design[:ARMS].T @ state.design[:ARMS]

    precisions = gamma(2, scale=1 / (2 * 0.5**2)).ppf((np.arange(40) + 0.5) / 40) * (0.25 + 0.01 * 0.25)
    evidence = 0.0
    for pattern, share in zip(sample.patterns[1:], prior.patterns, strict=True):
        column = (flag - 0.5) * pattern[treated.astype(int)]
        densities = [multivariate_normal(cov=without + np.outer(column, column) / p).pdf(outcome) for p in precisions]
        evidence += share * np.mean(densities)
    expected = evidence / (evidence + multivariate_normal(cov=without).pdf(outcome))
    assert with_term / 6000 == pytest.approx(expected, abs=0.025)
