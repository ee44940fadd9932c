"""How an outcome and a difference in it are written."""

import math
from dataclasses import dataclass


def number(value: float, decimals: int | None = None) -> str:
    """To `decimals` places, or else to four significant digits, with a true minus sign."""
    if abs(value) >= 1e9 or (decimals or 0) > 8:
        text = f"{value:z.3g}"
    elif decimals is None:
        text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"
    else:
        text = f"{value:z,.{decimals}f}"
    return text.replace("-", "−")


def decimals_for(spread: float) -> int:
    """The decimal places that show `spread` to three digits."""
    return max(0, 2 - math.floor(math.log10(spread))) if spread > 0 else 0


def percent(share: float, decimals: int = 0) -> str:
    """Never rounded to none or to all."""
    text, step = number(100 * share, decimals), 10**-decimals
    if 1e-9 < share < 1 - 1e-9 and float(text) in (0, 100):
        text = f"<{number(step, decimals)}" if share < 0.5 else f">{number(100 - step, decimals)}"
    return f"{text}%"


@dataclass(frozen=True)
class Notation:
    """Amounts in the outcome's own units. `spread` is the outcome's standard deviation, which sets the digits."""

    # What a figure is multiplied by before it is shown, and what follows a level on an axis.
    factor: float = 1
    suffix: str = ""
    axis_from_zero: bool = False

    def level(self, value: float, spread: float) -> str:
        return number(value, self._decimals(spread))

    def difference(self, value: float, spread: float) -> str:
        """Which side of zero it lies on matters, so a small one gets more digits."""
        value, decimals = self.factor * value, self._decimals(spread)
        return number(value, next((more for more in range(decimals, decimals + 3) if round(value, more)), decimals))

    def _decimals(self, spread: float) -> int:
        return decimals_for(spread)


@dataclass(frozen=True)
class Rates(Notation):
    """`spread` is the mean rate, such as 0.003 a day. A rate far below it keeps two digits, and is never shown as 0."""

    def level(self, value: float, spread: float) -> str:
        decimals = self._decimals(spread)
        return number(value, min(max(decimals, decimals_for(value) - 1), decimals + 2))


@dataclass(frozen=True)
class OrdinalScores(Notation):
    """`spread` is the scale's whole range."""

    def _decimals(self, spread: float) -> int:
        return decimals_for(spread / 2)


@dataclass(frozen=True)
class Percentages(Notation):
    factor: float = 100
    suffix: str = "%"
    axis_from_zero: bool = True

    def level(self, value: float, spread: float) -> str:
        return percent(value, 1)

    def _decimals(self, spread: float) -> int:
        return 1
