"""From posterior draws to a rule, and to that rule as it would be without each fold of the patients."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.terms.dictionary import MARKER
from rxrule.kernels.terms.ramps import MOST_RAMPS, RAMP_FIELDS
from rxrule.methods.auto.chain import Draw, ramp_choices
from rxrule.methods.auto.posterior import Posterior
from rxrule.outcomes.link import LOG
from rxrule.rules.ramps import RampRule

# The mean uses every draw. This many are stored besides, for its spread.
STORED_DRAWS = 120
# Half the width of an interval, in posterior standard deviations. It is above 1.96 because the prior shrinks effects.
DEVIATIONS = 2.4
# Past this many patients the chains mix too slowly for their spread to show all the error, and intervals are widened.
WELL_MIXED_PATIENTS = 20_000
# With fewer effective draws than this, reweighting cannot be trusted to forget a fold.
FEWEST_EFFECTIVE_DRAWS = 20
# The patients on whom the chains are compared.
COMPARED_PATIENTS = 200


def average(posterior: Posterior, draws: Sequence[Draw] | None = None) -> RampRule:
    """Of all the posterior's draws, or of some."""
    draws = draws or posterior.draws
    whole = _end_to_end(posterior, draws)
    rule = _with_mean(whole, np.concatenate([draw.mean for draw in draws]) / len(draws))
    stored = np.zeros(len(draws), bool)
    stored[np.linspace(0, len(draws) - 1, STORED_DRAWS).astype(int)] = True
    lengths = np.diff(rule.draw_starts)
    kept = np.repeat(stored, lengths)
    return replace(
        rule,
        draw_starts=np.append(0, np.cumsum(lengths[stored])),
        draw_terms=rule.draw_terms[kept],
        draw_coefficients=np.ascontiguousarray(rule.draw_coefficients[:, kept]),
        # One wild draw would swamp the mean of an exponential, so only risks are averaged.
        averaged=rule.logistic or rule.from_hazard,
    )


def without_each_fold(posterior: Posterior) -> list[RampRule | None]:
    """Cross-validation by importance sampling (Gelfand, Dey and Chang 1992), with the coefficients integrated out.

    Each set of terms has its coefficients refitted exactly without the fold, and is weighted by one over the likelihood
    that it then gives the fold. Weights are cut off at √draws times their mean (Ionides 2008).
    """
    chains = [[draw for draw in chain if len(draw.log_weight)] for chain in posterior.chains]
    # Chains by draws by folds. Each chain measures its likelihoods from a predictor of its own.
    weight = np.array([[draw.log_weight for draw in chain] for chain in chains])
    weight = np.exp(weight - weight.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True) * len(chains)
    trusted = 1 / (weight**2).sum(axis=(0, 1)) >= FEWEST_EFFECTIVE_DRAWS
    weight = weight.reshape(-1, len(trusted))
    weight = np.minimum(weight, len(weight) ** -0.5)
    weight /= weight.sum(axis=0)
    draws = [draw for chain in chains for draw in chain]
    whole = _end_to_end(posterior, draws)
    means = np.concatenate([draw.without_fold * own[:, None, None] for draw, own in zip(draws, weight, strict=True)], 1)
    return [_with_mean(whole, mean) if trust else None for mean, trust in zip(means, trusted, strict=True)]


def convergence(posterior: Posterior, rule: RampRule) -> dict[str, float]:
    """How well the chains agree on patients' benefits.

    With B the variance between the chains' means and V the posterior variance, both averaged over patients, `r_hat` is
    √(1 + B / V), after Gelman and Rubin (1992), and `seed_noise` is √(B / chains / V).
    """
    markers = posterior.trial.markers[:: max(posterior.trial.size // COMPARED_PATIENTS, 1)]
    expected = np.array([replace(average(posterior, own), averaged=False).predict(markers) for own in posterior.chains])
    between = (expected[:, :, 1:] - expected[:, :, :1]).var(axis=0, ddof=1).mean()
    variance = np.mean((rule.predict_with_uncertainty(markers)[1].half_width / rule.deviations) ** 2)
    ratio = float(between / max(variance, 1e-300))
    return {"r_hat": round((1 + ratio) ** 0.5, 3), "seed_noise": round((ratio / len(expected)) ** 0.5, 3)}


def _end_to_end(posterior: Posterior, draws: Sequence[Draw]) -> RampRule:
    """A rule that holds every draw, but no mean yet. Each ramp and each term is stored once."""
    trial = posterior.trial
    link = LOG.facing(trial.direction) if posterior.of_hazard else trial.link
    marker = ramp_choices(np.concatenate([draw.terms for draw in draws]), MARKER)
    numbers = np.concatenate([draw.ramps for draw in draws]).reshape(-1, RAMP_FIELDS)
    ramps, ramp_of = _distinct(np.column_stack([np.append(posterior.columns, 0)[marker.ravel()], numbers]))
    terms, term_of = _distinct(np.sort(ramp_of.reshape(-1, MOST_RAMPS), axis=1))
    return RampRule(
        column=ramps[:, 0].astype(np.int64),
        ramps=np.ascontiguousarray(ramps[:, 1:].T),
        terms=np.ascontiguousarray(terms.T),
        coefficients=np.zeros((trial.arms, len(terms))),
        draw_starts=np.cumsum([0, *(len(draw.terms) for draw in draws)]),
        draw_terms=term_of,
        draw_coefficients=np.ascontiguousarray(np.concatenate([draw.drawn for draw in draws]).T),
        logistic=link.logistic,
        deviations=DEVIATIONS * max(1.0, trial.size / WELL_MIXED_PATIENTS) ** 0.25,
        log_sign=link.log_sign,
        shift=posterior.shift,
        from_hazard=posterior.of_hazard,
    )


def _with_mean(whole: RampRule, weighted: Floats) -> RampRule:
    """`weighted` is the draws' terms, end to end, by arms: each one's part in the mean."""
    return replace(whole, coefficients=np.array([np.bincount(whole.draw_terms, in_arm) for in_arm in weighted.T]))


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, Ints]:
    """`np.unique(rows, axis=0, return_inverse=True)`, several times faster."""
    order = np.lexsort(rows.T)
    is_new = np.append(True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1))
    group = np.empty(len(rows), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], group
