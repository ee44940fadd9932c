"""From a table and a spec to a Cohort. All that can be checked about the data is checked here."""

from rxrule.cohort.reading.result import Reading, hash_of_numbers
from rxrule.cohort.reading.steps import read_cohort

__all__ = ["Reading", "hash_of_numbers", "read_cohort"]
