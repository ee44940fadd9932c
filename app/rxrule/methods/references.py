"""The papers that a report cites."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Paper:
    """In an f-string it is its citation."""

    # As the text cites it, and as the list of references gives it.
    citation: str
    entry: str

    def __str__(self) -> str:
        return self.citation


KANG = Paper(
    "Kang, Janes and Huang (2014)",
    "Kang C, Janes H, Huang Y (2014). Combining biomarkers to optimize patient treatment recommendations. Biometrics.",
)
