"""Bayesian model averaging over sums of terms: from a trial to posterior draws, and from draws to a rule."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.terms.dictionary import MARKER, Dictionary, dictionary_of
from rxrule.kernels.terms.ramps import MOST_RAMPS, RAMP_FIELDS
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.auto.chain import Chain, Draw, ramp_choices
from rxrule.methods.auto.noise import ChainData
from rxrule.methods.auto.skew import winsorised
from rxrule.methods.shared.weights import efficiency
from rxrule.outcomes.link import IDENTITY
from rxrule.rules.ramps import RampRule

# These were tuned with the prior: see kernels/terms/prior.py.
CHAINS = 2
WARM_UP_ROUNDS, KEPT_ROUNDS, MOVES = 15, 45, 300
# With more patients than this, a chain warms up on ever larger samples of them, and makes fewer moves a round.
SEARCHED_PATIENTS, GROWTH = 10_000, 4
MOVES_EXPONENT = 0.55
SETTLING_ROUNDS = 5
# Half the width of an interval, in posterior standard deviations. It is above 1.96 because the prior shrinks effects.
DEVIATIONS = 2.4
# Past this many patients the chains mix too slowly for their spread to show all the error, and intervals are widened.
WELL_MIXED_PATIENTS = 20_000


def draw_posterior(trial: Trial, seed: int, *, counted: bool) -> tuple[list[Draw], Ints]:
    """Draws, and the trial's column for each marker that they name. `counted` says that the outcome is a count."""
    patients, columns = _patients_of(trial, counted)
    size = len(patients.arm)
    if not len(columns):
        # The prior needs a marker to describe, though no move will be made.
        patients = replace(patients, values=np.zeros((1, size)))
    dictionary = dictionary_of(patients.values if len(columns) else np.array([[0.0, 1.0]]))
    proposed = _proposal_shares(patients, dictionary)

    def moves(among: int) -> int:
        return int(MOVES * min(1, SEARCHED_PATIENTS / among) ** MOVES_EXPONENT) if len(columns) else 0

    def run_chain(rng: np.random.Generator) -> list[Draw]:
        among = min(size, SEARCHED_PATIENTS)
        chain = Chain(_some_of(patients, among, rng), dictionary, proposed, rng)
        while True:
            for _ in range(SETTLING_ROUNDS if among == size > SEARCHED_PATIENTS else WARM_UP_ROUNDS):
                chain.advance(moves(among))
            if among == size:
                break
            among = size if 2 * GROWTH * among > size else GROWTH * among
            chain.turn_to(_some_of(patients, among, rng))
        return [chain.advance(moves(size)) for _ in range(KEPT_ROUNDS)]

    chains = in_threads(run_chain, np.random.default_rng(seed).spawn(CHAINS), threads_for(trial.markers.size))
    return [draw for draws in chains for draw in draws], columns


def average(draws: Sequence[Draw], columns: Ints, trial: Trial) -> RampRule:
    """Each ramp and each term is stored once, however many draws have it."""
    marker = ramp_choices(np.concatenate([draw.terms for draw in draws]), MARKER)
    numbers = np.concatenate([draw.ramps for draw in draws]).reshape(-1, RAMP_FIELDS)
    ramps, ramp_of = _distinct(np.column_stack([np.append(columns, 0)[marker.ravel()], numbers]))
    terms, term_of = _distinct(np.sort(ramp_of.reshape(-1, MOST_RAMPS), axis=1))
    means = np.concatenate([draw.mean for draw in draws]) / len(draws)
    return RampRule(
        column=ramps[:, 0].astype(np.int64),
        ramps=np.ascontiguousarray(ramps[:, 1:].T),
        terms=np.ascontiguousarray(terms.T),
        coefficients=np.array([np.bincount(term_of, in_arm) for in_arm in means.T]),
        draw_starts=np.cumsum([0, *(len(draw.terms) for draw in draws)]),
        draw_terms=term_of,
        draw_coefficients=np.ascontiguousarray(np.concatenate([draw.drawn for draw in draws]).T),
        logistic=trial.link.logistic,
        deviations=DEVIATIONS * max(1.0, trial.size / WELL_MIXED_PATIENTS) ** 0.25,
        log_sign=trial.link.log_sign,
    )


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, Ints]:
    """`np.unique(rows, axis=0, return_inverse=True)`, several times faster."""
    order = np.lexsort(rows.T)
    is_new = np.append(True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1))
    group = np.empty(len(rows), np.int64)
    group[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], group


def _patients_of(trial: Trial, counted: bool) -> tuple[ChainData, Ints]:
    """Those with weight, each of them once, and the columns that vary among them."""
    _, rows, copy_of = np.unique(trial.sampling.original, return_index=True, return_inverse=True)
    weight = np.asarray(np.bincount(copy_of, trial.adjustment * trial.sampling.weight), float)
    kept = np.flatnonzero(weight > 0) if weight.any() else np.arange(len(rows))
    kept = kept[np.argsort(trial.arm[rows[kept]], kind="stable")]
    rows, weight = rows[kept], weight[kept]
    arm, markers = trial.arm[rows], trial.markers[rows]
    # Uneven weights carry less information than even ones: each arm's are scaled to add up to its effective size.
    weight = weight * (np.bincount(arm, weight) / np.maximum(np.bincount(arm, weight**2), 1e-300))[arm]
    columns = np.flatnonzero(np.ptp(markers, axis=0) > 1e-12)
    values = np.ascontiguousarray(markers.T[columns])
    outcome = trial.outcome[rows]
    if trial.link == IDENTITY:
        outcome = winsorised(outcome, weight, arm)
    if np.ptp(trial.sampling.weight) > 0:
        weight = weight * efficiency(outcome, weight, arm)[arm]
    one_event = counted / trial.unit / (np.ones(len(rows)) if trial.exposure is None else trial.exposure[rows])
    cluster = trial.sampling.cluster[rows]
    return ChainData(values, arm, outcome, weight, cluster, one_event, trial.arms, trial.link), columns


def _some_of(patients: ChainData, size: int, rng: np.random.Generator) -> ChainData:
    if size == len(patients.arm):
        return patients
    rows = np.sort(rng.choice(len(patients.arm), size, replace=False))
    names = "values", "arm", "outcome", "weight", "cluster", "one_event"
    return replace(patients, **{name: getattr(patients, name).take(rows, axis=-1) for name in names})


def _proposal_shares(patients: ChainData, dictionary: Dictionary) -> Floats:
    """How often to propose each marker: half evenly, and half by its trend with the outcome in any arm or in all."""
    in_arm = (patients.arm == np.arange(patients.arms)[:, None]) * patients.weight
    means = in_arm @ patients.outcome / np.maximum(in_arm.sum(axis=1), 1e-300)
    residual = in_arm * (patients.outcome - means[patients.arm])
    lines = np.clip(patients.values, dictionary.fences[:, :1], dictionary.fences[:, 1:])
    lines -= lines.mean(axis=1, keepdims=True)
    variance = np.outer(np.einsum("ij,ij->i", lines, lines) / lines.shape[1], (residual**2).sum(axis=1))
    chi_square = ((lines @ residual.T) ** 2 / np.maximum(variance, 1e-300)).sum(axis=1)
    # Past the point where one marker in all would reach by chance, more evidence earns no more proposals.
    promise = np.exp(np.minimum((chi_square - patients.arms) / 2, np.log(1 + len(lines) / 10)))
    promise += promise.mean() + 1e-300
    return np.asarray(promise / promise.sum())
