"""A figure with its 95% interval, and arithmetic that carries the interval along."""
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, variance

# Student's t at 97.5%, by degrees of freedom. The entry below a number that is not listed errs on the wide side.
T_QUANTILES = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 10: 2.23, 14: 2.14, 20: 2.09,
               30: 2.04, 60: 2.00}


@dataclass(frozen=True)
class Estimate:
    value: float
    errors: tuple[tuple[float, int], ...] = ()  # independent ones: each a variance and its degrees of freedom

    @staticmethod
    def mean(values: Sequence[float]) -> "Estimate":
        count = len(values)
        return Estimate(fmean(values), ((variance(values) / count, count - 1) if count > 1 else (math.inf, 1),))

    def becomes(self, value: float, slope: float) -> "Estimate":
        """A function of this figure, with its derivative here."""
        return Estimate(value, tuple((error * slope ** 2, freedom) for error, freedom in self.errors))

    def linear(self, factor: float = 1, offset: float = 0) -> "Estimate":
        return self.becomes(self.value * factor + offset, factor)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        value = self.value / other.value
        return Estimate(value, self.becomes(value, 1 / other.value).errors +
                        other.becomes(value, value / other.value).errors)

    def interval(self) -> tuple[float, float]:
        total = sum(error for error, _ in self.errors)
        if total in (0, math.inf):
            return self.value - total, self.value + total
        degrees = 1 / sum((error / total) ** 2 / freedom for error, freedom in self.errors)  # Welch's
        reach = T_QUANTILES[max(known for known in T_QUANTILES if known <= degrees + 1e-9)] * math.sqrt(total)
        return self.value - reach, self.value + reach

    def verdict(self, lowest: float, highest: float) -> str:
        low, high = self.interval()
        if lowest <= low and high <= highest:
            return "met"
        return "MISSED" if low > highest or high < lowest else "undecided"

    def __str__(self) -> str:
        digits = 3 if abs(self.value) < 2 else 2 if abs(self.value) < 20 else 0
        low, high = self.interval()
        return f"{self.value:.{digits}f}" + (f" ({low:.{digits}f} to {high:.{digits}f})" if high < math.inf else "")


def geometric_mean(figures: Sequence[Estimate]) -> Estimate:
    """Of independent figures. One that is not above 0 leaves the mean unknown."""
    if min(figure.value for figure in figures) <= 0:
        return Estimate(math.nan, ((math.inf, 1),))
    value = math.exp(fmean(math.log(figure.value) for figure in figures))
    return Estimate(value, tuple(error for figure in figures
                                 for error in figure.becomes(value, value / figure.value / len(figures)).errors))
