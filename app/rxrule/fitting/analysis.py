"""From a table and a spec to a Model. `rxrule.fit` and the workers both come through here."""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rxrule.cohort.cohort import Cohort, Preparation, learn
from rxrule.cohort.reading import Reading, hash_of_numbers, read_cohort
from rxrule.cohort.trial import Trial
from rxrule.decision.choices import Choices
from rxrule.decision.decision import DecidedRule, Decision, choose
from rxrule.decision.ties import as_fitted
from rxrule.diagnostic.analysis import DiagnosticAnalysis, prepare_diagnostic
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.errors import InputError
from rxrule.evaluation.assessment import Evaluation, assess, contest_of
from rxrule.evaluation.bootstrap import APPARENT, THETA, Resampling, corrected_draws, summarise_bootstrap
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import (
    FOLDS,
    Fold,
    JudgedFold,
    OutOfSample,
    Progress,
    Refit,
    cross_fit,
    fold_numbers,
    repeats_needed,
)
from rxrule.evaluation.effects.groups import Groups, read_subgroups
from rxrule.evaluation.fingerprints import Fingerprints, comparable
from rxrule.evaluation.held_out import HeldOut
from rxrule.evaluation.importance import Shuffling
from rxrule.evaluation.in_words import put_in_words
from rxrule.evaluation.jackknife import jackknife_of
from rxrule.evaluation.measures import apparent, default_arm, measure
from rxrule.evaluation.one_fit import judge_without_folds, small_folds
from rxrule.evaluation.policy import unevaluated
from rxrule.evaluation.statement import by_lot
from rxrule.fitting.learning import as_served, check_method_weighs, fit_and_decide
from rxrule.fitting.specs import Spec, options_of
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.threads import in_threads, numerical_work
from rxrule.methods.method import Fitted, Method, Options
from rxrule.methods.registry import METHODS
from rxrule.model.card import Card, Provenance
from rxrule.model.model import StoredModel
from rxrule.rules.levels import LevelChances
from rxrule.rules.rule import Rule
from rxrule.trial.dictionary.filling import with_dictionary
from rxrule.trial.matching import match

# A chunk of the bootstrap refits about this many patients in all, which takes seconds.
PATIENTS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Analysis:
    """Checked and ready to fit. Long resampling comes in chunks that any process may run."""

    card: Card
    reading: Reading
    method: Method[Any]
    options: Options
    subgroups: dict[str, Groups]
    # The cross-fit's folds, where other processes have fitted them: see sharing.py.
    judged: Callable[[int], JudgedFold] | None = None

    @property
    def cohort(self) -> Cohort:
        return self.reading.cohort

    @property
    def chunks(self) -> int:
        spec = self.card.spec
        if spec.evaluation not in ("bootstrap", "double_bootstrap"):
            return 0
        patients = spec.resamples * (1 + self._inner_resamples) * self.cohort.size
        return min(spec.resamples, max(4, patients // PATIENTS_PER_CHUNK))

    @property
    def repeats(self) -> int:
        return repeats_needed(self.card.spec.repeats, self.cohort.sampling.units)

    def run_chunk(self, chunk: int) -> bytes:
        with numerical_work(threads=1):
            return self._run_chunk(chunk)

    def finish(
        self, chunks: Sequence[bytes] | None = None, progress: Progress | None = None, threads: int | None = None
    ) -> StoredModel:
        """Fit and evaluate. Given no `chunks`, it runs them too."""
        spec, report = self.card.spec, progress or (lambda _: None)
        resampled = 0 if chunks is not None or not self.chunks else spec.resamples * (1 + self._inner_resamples)
        first_part = resampled / (resampled + FOLDS * self.repeats)
        with numerical_work(1 if self.cohort.values.size < self.method.fewest_cells_to_share else threads):
            if chunks is None:
                chunks = []
                for chunk in in_threads(self._run_chunk, range(self.chunks), cells=self.cohort.values.size):
                    chunks.append(chunk)
                    report(first_part * len(chunks) / self.chunks)
            draws = np.concatenate([np.load(io.BytesIO(chunk)) for chunk in chunks]) if chunks else None
            return self._fit(draws, lambda done: report(first_part + (1 - first_part) * done))

    @property
    def _inner_resamples(self) -> int:
        return self.card.spec.inner_resamples if self.card.spec.evaluation == "double_bootstrap" else 0

    @cached_property
    def _preparation(self) -> Preparation:
        return learn(self.cohort)

    @cached_property
    def _trial(self) -> Trial:
        return self._preparation.trial(self.cohort)

    def learner(self, trial: Trial) -> Rule:
        return self._fitted(trial).rule

    def _fitted(self, trial: Trial) -> Fitted:
        spec = self.card.spec
        return fit_and_decide(lambda each: self.method.fit(each, self.options, spec.seed), trial, self.method)

    def _run_chunk(self, chunk: int) -> bytes:
        spec, trial, buffer = self.card.spec, self._trial, io.BytesIO()
        resampling = Resampling(self.cohort, trial, self.learner, default_arm(trial), self._inner_resamples, spec.seed)
        numbers = np.array_split(np.arange(spec.resamples), self.chunks)[chunk]
        np.save(buffer, [resampling.resample(number) for number in numbers.tolist()])
        return buffer.getvalue()

    def _fit_rule(self, progress: Progress) -> tuple[Fitted, list[Fold], float]:
        """The rule to store; the folds for which it has `without_fold`; and the share of the work that this was."""
        spec, harm = self.card.spec, self._trial.harm
        if (fit_final := self.method.fit_final) is None:
            return self._fitted(self._trial), [], 0.0
        folds = [] if spec.evaluation == "none" else small_folds(self.cohort, self.repeats, spec.seed)
        share, numbers = 0.9 if folds or spec.evaluation == "none" else 0.3, fold_numbers(folds, self.cohort.size)

        def fit(trial: Trial) -> Fitted:
            start, part = float(trial is harm), share / 2 if harm else share
            return fit_final(trial, self.options, spec.seed, numbers, lambda done: progress(part * (start + done)))

        return fit_and_decide(fit, self._trial, self.method, folds), folds, share

    def _fit(self, draws: Floats | None, progress: Progress) -> StoredModel:
        spec, cohort, trial, scaling = self.card.spec, self.cohort, self._trial, self._preparation.scaling
        fitted, folds, share_done = self._fit_rule(progress)
        predicted = fitted.rule.predict(trial.markers) if fitted.predicted is None else fitted.predicted
        utility = Decision(trial.cost).utility(fitted.rule, predicted)
        rule, decision, recommended, ties = fitted.rule, None, choose(utility), None
        if isinstance(fitted.rule, DecidedRule):
            rule, decision, recommended, ties = as_served(fitted.rule, trial, self.card, scaling, cohort.values)
            fitted = replace(fitted, rule=as_fitted(rule))
        figures = measure(trial, recommended, predicted if fitted.rule.gives_outcomes else None, default_arm(trial))
        sample = contest = None
        refits: list[Refit] = []
        if spec.evaluation == "none":
            fields = dict(unevaluated(cohort, recommended, trial))
        else:
            shuffling = Shuffling(cohort, trial.markers, utility, spec.seed)
            choices = Choices.blank(cohort, self.repeats) if decision else None

            def keep(refit: Refit, scores: Floats) -> None:
                shuffling.add(refit, scores)
                if choices:
                    markers = cohort.design.layout.encode(cohort.values[refit.held_out], refit.scaling)
                    choices.add(refit.repeat, refit.held_out, refit.rule, markers)
                if fitted.intervals:
                    refits.append(replace(refit, rule=refit.rule.thinned()))

            def refitted(done: float) -> None:
                progress(share_done + (1 - share_done) * done)

            sample = judge_without_folds(
                cohort, trial, scaling, folds, fitted.without_fold, self.learner, keep, seed=spec.seed
            ) or cross_fit(
                cohort, self.learner, keep, repeats=self.repeats, seed=spec.seed, progress=refitted, judged=self.judged
            )
            progress(1.0)
            sample = replace(sample, choices=choices and choices.first(len(sample.scores)))
            contest = contest_of(self.reading, self._preparation, trial, sample, spec)
            fields = assess(
                self.reading,
                self._preparation,
                contest,
                sample,
                recommended,
                subgroups=self.subgroups,
                seed=spec.seed,
                learner=self.learner,
            )
            fields["importance"] = shuffling.result(spec.markers)
        fields["in_words"] = put_in_words(
            fitted.rule, trial, recommended, sample, cohort.design, self.card.markers, spec
        )
        if decision and spec.budget:
            fields["cut_off"] = decision.cut_off * (trial.unit if fitted.rule.gives_outcomes else 1)
        if draws is not None:
            fields["bootstrap"] = summarise_bootstrap(figures, draws, self._inner_resamples)
        evaluation = Evaluation(method=spec.evaluation, apparent=apparent(figures, trial), ties=ties, **fields)
        described = self.method.describe(trial, self.options, fitted) if self.method.describe else {}
        lot = [by_lot(evaluation.lot.places_left, evaluation.lot.tied)] if evaluation.lot else []
        results = {"details": fitted.details | described, "warnings": [*self.card.warnings, *fitted.warnings, *lot]}
        return StoredModel(
            card=Card(**dict(self.card) | results | {"evaluation": evaluation}),
            scaling=scaling,
            rule=rule,
            decision=decision,
            jackknife=jackknife_of(refits, scaling) if refits else None,
            level_chances=self._level_chances(predicted) if fitted.rule.gives_outcomes else None,
            held_out=self._held_out(recommended, sample, contest, draws),
        )

    def _level_chances(self, expected: Floats) -> LevelChances | None:
        if self.reading.level is None:
            return None
        scale = self.cohort.design.scale
        utility = scale.standard(np.array([*scale.family.levels(self.card.spec).values()]))
        return LevelChances.fit(self._trial, self.reading.level, utility, expected)

    def _adjustment(self) -> str:
        """How confounding was dealt with. Scores made in different ways cannot be paired."""
        spec, given = self.card.spec, self.cohort.propensity
        if spec.propensity == "estimate":
            return json.dumps(sorted(spec.baseline_columns()))
        return "" if given is None or (given == given[0]).all() else hash_of_numbers(given)

    def _held_out(
        self, recommended: Ints, sample: OutOfSample | None, contest: Contest | None, draws: Floats | None
    ) -> HeldOut:
        cohort, design = self.cohort, self.cohort.design
        markers = cohort.values[:, : len(self.card.markers)]
        sampling = cohort.sampling
        sampled = () if sampling.is_simple else (sampling.cluster, sampling.weight)
        weighed = (cohort.harm.outcome, np.array(design.harm_weight)) if cohort.harm else ()
        harm = contest and contest.harm
        thetas = () if draws is None else (draws[:, APPARENT], corrected_draws(draws, self._inner_resamples))
        return HeldOut(
            patients=hash_of_numbers(cohort.arm, cohort.outcome, design.cost, *sampled, *weighed) + self._adjustment(),
            arms=design.arms,
            recommended=recommended,
            scores=np.empty((0, 0, 0)) if sample is None else (sample.scores - design.cost) * design.scale.unit,
            choice=np.empty((0, 0), np.int64) if sample is None else sample.choice,
            draws=np.array([measures[:, THETA] for measures in thetas]).T,
            seed=self.card.spec.seed,
            fingerprints=Fingerprints.of(comparable(markers, cohort.arm, self.reading.recorded), self.reading.ids),
            sampling=None if sampling.is_simple else sampling,
            loss=None if contest is None else contest.loss,
            small_folds=0 if contest is None else contest.small_folds,
            harm_scores=harm.scores if harm else None,
            harm_loss=harm.loss if harm else None,
        )


def prepare(table: pd.DataFrame, spec: Spec) -> Analysis | DiagnosticAnalysis:
    """Check all that can be checked without fitting."""
    table, spec = match(table, spec)
    spec = with_dictionary(spec, table)
    if isinstance(spec, DiagnosticSpec):
        return prepare_diagnostic(table, spec)
    options = options_of(spec)
    check_method_weighs(spec, METHODS[spec.method])
    spec = spec.model_copy(update={"options": options.model_dump(mode="json")})
    with numerical_work():
        reading = read_cohort(table, spec)
    cohort = reading.cohort
    _check_method_applies(spec.method, cohort)
    card = Card(
        spec=spec,
        data=reading.summary,
        markers=reading.markers,
        baseline=reading.baseline,
        warnings=reading.warnings,
        provenance=Provenance(data_hash=reading.data_hash, seed=spec.seed),
    )
    return Analysis(card, reading, METHODS[spec.method], options, read_subgroups(reading.rows, spec))


def _check_method_applies(name: str, cohort: Cohort) -> None:
    link, many_arms = cohort.design.scale.family.link, len(cohort.design.arms) > 2
    suitable = [other for other, method in METHODS.items() if link in method.links and method.many_arms >= many_arms]
    if name not in suitable:
        links = METHODS[name].links
        need = "exactly two arms" if link in links else ", or ".join(each.outcomes for each in links)
        raise InputError(f"`{name}` needs {need}. For these data choose from: {', '.join(suitable)}.", field="method")
