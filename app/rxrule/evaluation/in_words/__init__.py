"""A rule as a flowchart that can be followed by hand: exactly for a policy tree, and by imitation for any other."""

from rxrule.evaluation.in_words.describing import put_in_words
from rxrule.evaluation.in_words.flowchart import Branch, Fork, InWords, Path, Step

__all__ = ["Branch", "Fork", "InWords", "Path", "Step", "put_in_words"]
