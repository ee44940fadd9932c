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
KENT = Paper(
    "Kent et al. (2020)",
    "Kent DM, Paulus JK, van Klaveren D, et al. (2020). The Predictive Approaches to Treatment effect Heterogeneity "
    "(PATH) statement. Annals of Internal Medicine.",
)
ATHEY = Paper(
    "Athey and Wager (2021)",
    "Athey S, Wager S (2021). Policy learning with observational data. Econometrica.",
)
