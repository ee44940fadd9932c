"""The `evaluation` block of a model, and how it is put together from out-of-sample predictions."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.cohort.propensity import poor_chance
from rxrule.evaluation.bootstrap import Bootstrap
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.importance import Importance
from rxrule.evaluation.in_words import InWords
from rxrule.evaluation.measures import Apparent
from rxrule.evaluation.policy import Policy, judge
from rxrule.evaluation.ranking import Ranking, rank
from rxrule.evaluation.survival_curves import SurvivalCurve, survival_curves
from rxrule.kernels.arrays import Ints


class Evaluation(Policy):
    method: Literal["cross_fit", "bootstrap", "double_bootstrap", "none", "external"]
    apparent: Apparent
    ranking: dict[str, Ranking] | None = Field(None, description="For each arm other than control.")
    importance: list[Importance] | None = None
    in_words: InWords | None = None
    survival: list[SurvivalCurve] | None = None
    bootstrap: Bootstrap | None = None


def assess(
    cohort: Cohort,
    preparation: Preparation,
    contest: Contest,
    sample: OutOfSample,
    recommended: Ints,
    *,
    new_patients: bool = True,
) -> dict[str, Any]:
    """The fields of an Evaluation that are the same for a cross-fit and for a second trial."""
    arms, choice = cohort.design.arms, sample.choice
    overlapping = ~poor_chance(preparation.propensity(cohort), preparation.share).any(axis=1)
    fields = dict(judge(cohort, contest, choice, recommended, np.asarray(overlapping), new_patients=new_patients))
    fields["ranking"] = {arms[arm]: rank(sample, arm, contest) for arm in range(1, len(arms))}
    if cohort.follow_up is not None:
        usual_choice = np.argmax([(choice == arm).sum(axis=0) for arm in range(len(arms))], axis=0)
        chance = preparation.chance_of_own_arm(cohort)
        fields["survival"] = survival_curves(cohort, cohort.follow_up, usual_choice, chance)
    return fields
