"""With a few large strata, such as pooled trials: does the rule carry over to one that it never saw?"""

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort, learn
from rxrule.decision.budget import arms_for_all
from rxrule.decision.decision import arms_by
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import Learner
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.kernels.arrays import Ints
from rxrule.kernels.threads import in_threads

MOST_STRATA, FEWEST_PATIENTS = 20, 40


class StratumLeftOut(Result):
    stratum: str
    patients: int
    gain_within: dict[str, Estimate] = Field(description="In this stratum, of the rule fitted to all the others.")
    gain_elsewhere: dict[str, Estimate] = Field(description="`gain`, without this stratum's patients.")


def leave_each_stratum_out(
    cohort: Cohort, labels: list[str], learner: Learner | None, contest: Contest, choice: Ints
) -> list[StratumLeftOut] | None:
    """Internal-external cross-validation (Royston, Parmar and Sylvester 2004). Costs a fit for each stratum.

    Given no `learner`, the rule was settled beforehand, and `choice` holds in every stratum.
    """
    stratum, arms = cohort.sampling.stratum, cohort.design.arms
    large = np.flatnonzero(np.bincount(stratum) >= FEWEST_PATIENTS).tolist()
    if not 1 < len(labels) <= MOST_STRATA or not large:
        return None

    def gains(rows: Ints, choice: Ints) -> dict[str, Estimate]:
        part = contest.take(rows)
        return {arms[arm]: part.gain(choice, arm) for arm in arms_for_all(len(arms), cohort.design.budget)}

    def leave_out(code: int) -> StratumLeftOut:
        inside, outside = np.flatnonzero(stratum == code), np.flatnonzero(stratum != code)
        own = choice[:, inside]
        if learner is not None:
            preparation = learn(cohort.take(outside))
            rule = learner(preparation.trial(cohort.take(outside)))
            predicted = rule.predict(markers := preparation.markers(cohort.take(inside)))
            own = np.broadcast_to(arms_by(rule, contest.cost, predicted, markers), own.shape)
        return StratumLeftOut(
            stratum=labels[code],
            patients=len(inside),
            gain_within=gains(inside, own),
            gain_elsewhere=gains(outside, choice[:, outside]),
        )

    return list(in_threads(leave_out, large, cells=cohort.values.size))
