"""From a trial to draws from the posterior over sums of terms."""

from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.terms.dictionary import Dictionary, dictionary_of
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.auto.chain import Chain, Draw
from rxrule.methods.auto.clusters import worth_as_copies
from rxrule.methods.auto.noise import ChainData
from rxrule.methods.auto.skew import on_log_scale, winsorised
from rxrule.methods.method import Progress
from rxrule.methods.shared.weights import efficiency
from rxrule.outcomes.link import IDENTITY, LOG

# These were tuned with the prior: see kernels/terms/prior.py.
MOVES = 300
# With more patients than this, a chain warms up on ever larger samples of them, and makes fewer moves a round.
SEARCHED_PATIENTS, GROWTH = 10_000, 4
MOVES_EXPONENT = 0.55
# Once it reaches all the patients, it warms up for one round in this many.
SETTLING = 3
# Folds are left out in one round of this many. Neighbouring rounds are much alike.
ROUNDS_PER_LEAVING_OUT = 2


@dataclass(frozen=True)
class Effort:
    chains: int
    warm_up_rounds: int
    kept_rounds: int


@dataclass(frozen=True)
class Posterior:
    trial: Trial
    chains: list[list[Draw]]
    # The trial's column for each marker that the draws name.
    columns: Ints
    # Whether the terms sum to a log cumulative hazard, and not to the trial's own link.
    of_hazard: bool
    # What turns the mean of a skewed amount, which was put on the log link, back into `Trial.outcome`.
    shift: float

    @property
    def draws(self) -> list[Draw]:
        return [draw for chain in self.chains for draw in chain]


def draw_posterior(
    trial: Trial, effort: Effort, seed: int, fold: Ints | None = None, progress: Progress | None = None
) -> Posterior:
    """`fold` is as for `Method.fit_final`."""
    counted, shift = bool(trial.link.log_sign), 0.0
    if logged := on_log_scale(trial):
        trial, shift = logged, -trial.origin / trial.unit
    patients, columns, rows = _patients_of(trial, counted)
    size, folds = len(rows), 0 if fold is None else int(fold.max()) + 1
    if not len(columns):
        # The prior needs a marker to describe, though no move will be made.
        patients = replace(patients, values=np.zeros((1, size)))
    dictionary = dictionary_of(patients.values if len(columns) else np.array([[0.0, 1.0]]))
    proposed, done = _proposal_shares(patients, dictionary), count(1)
    own_fold = None if fold is None else np.ascontiguousarray(fold[:, rows])

    def moves(among: int) -> int:
        return int(MOVES * min(1, SEARCHED_PATIENTS / among) ** MOVES_EXPONENT) if len(columns) else 0

    def keep(chain: Chain, number: int) -> Draw:
        if progress is not None:
            progress(next(done) / (effort.chains * effort.kept_rounds))
        return chain.advance(moves(size), None if number % ROUNDS_PER_LEAVING_OUT else own_fold, folds)

    def run_chain(rng: np.random.Generator) -> list[Draw]:
        among = min(size, SEARCHED_PATIENTS)
        chain = Chain(_some_of(patients, among, rng), dictionary, proposed, rng)
        while True:
            for _ in range(effort.warm_up_rounds // (SETTLING if among == size > SEARCHED_PATIENTS else 1)):
                chain.advance(moves(among))
            if among == size:
                break
            among = size if 2 * GROWTH * among > size else GROWTH * among
            chain.turn_to(_some_of(patients, among, rng))
        return [keep(chain, number) for number in range(effort.kept_rounds)]

    chains = in_threads(run_chain, np.random.default_rng(seed).spawn(effort.chains), threads_for(trial.markers.size))
    return Posterior(trial, list(chains), columns, trial.timing is not None, shift)


def _patients_of(trial: Trial, counted: bool) -> tuple[ChainData, Ints, Ints]:
    """Those with weight, each of them once; the columns that vary among them; and their rows in the trial."""
    timing = trial.timing
    _, rows, copy_of = np.unique(trial.sampling.original, return_index=True, return_inverse=True)
    weight = np.asarray(np.bincount(copy_of, (timing or trial).adjustment * trial.sampling.weight), float)
    kept = np.flatnonzero(weight > 0) if weight.any() else np.arange(len(rows))
    kept = kept[np.argsort(trial.arm[rows[kept]], kind="stable")]
    rows, weight = rows[kept], weight[kept]
    arm, markers = trial.arm[rows], trial.markers[rows]
    # Uneven weights carry less information than even ones: each arm's are scaled to add up to its effective size.
    weight = weight * (np.bincount(arm, weight) / np.maximum(np.bincount(arm, weight**2), 1e-300))[arm]
    columns = np.flatnonzero(np.ptp(markers, axis=0) > 1e-12)
    values = np.ascontiguousarray(markers.T[columns])
    outcome, link = trial.outcome[rows], trial.link
    if timing is not None:
        outcome, link = np.where(timing.had_event[rows], trial.direction, 0.0), LOG.facing(trial.direction)
    if link == IDENTITY:
        outcome = winsorised(outcome, weight, arm)
    if np.ptp(trial.sampling.weight) > 0:
        weight = weight * efficiency(outcome, weight, arm)[arm]
    one_event = counted / trial.unit / (np.ones(len(rows)) if trial.exposure is None else trial.exposure[rows])
    cluster, time = trial.sampling.cluster[rows], None if timing is None else timing.time[rows]
    if (worth := worth_as_copies(cluster, arm, outcome)) is not None:
        weight, cluster = weight * worth, np.arange(len(rows))
    return ChainData(values, arm, outcome, weight, cluster, one_event, time, trial.arms, link), columns, rows


def _some_of(patients: ChainData, size: int, rng: np.random.Generator) -> ChainData:
    if size == len(patients.arm):
        return patients
    rows = np.sort(rng.choice(len(patients.arm), size, replace=False))
    names = "values", "arm", "outcome", "weight", "cluster", "one_event", *(() if patients.time is None else ("time",))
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
