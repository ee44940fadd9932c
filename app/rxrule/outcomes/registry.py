"""Every outcome family, by name."""

from rxrule.outcomes.binary import Binary
from rxrule.outcomes.continuous import Continuous
from rxrule.outcomes.count import Count
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.ordinal import Ordinal
from rxrule.outcomes.time_to_event import RestrictedMean, Risk
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec

# In the order in which they are asked to read. `Binary` comes last, since it reads or refuses any column.
FAMILIES: dict[str, Family] = {
    family.name: family for family in (Risk(), RestrictedMean(), Count(), Ordinal(), Continuous(), Binary())
}


def read_outcome(rows: Rows, spec: TreatmentSpec) -> tuple[Family, Outcome]:
    return next((family, outcome) for family in FAMILIES.values() if (outcome := family.read(rows, spec)))
