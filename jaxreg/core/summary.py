"""The summary: at most n + 2 rows on which the cost is the same as on all m.

If [1 X y] = QR, then |Xθ − y| is a norm, which is invariant under Q. So R can replace the rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxreg.arrays import Floats


class Summary(NamedTuple):
    """`R` (k, n + 2) is the R factor of [1, X − centre[:-1], y − centre[-1]].

    k is the smaller of n + 2 and the row count, so the summary of wide data is no larger than the data.
    `centre` (n + 1,) is within the data's range, so timestamps and other large offsets keep their precision.
    With sample weights, each row is first multiplied by the square root of its weight.
    """

    rows: int
    centre: Floats
    R: Floats
    zero_weight_count: int = 0

    @property
    def total_weight(self) -> float:
        """The sum of the sample weights. Without weights it is m, up to rounding."""
        return float(self.R[0, 0] ** 2)

    def recentre(self, centre: Floats | float) -> Floats:
        """Return R for another `centre`. Only its first row, which holds the means, changes."""
        R = self.R.copy()
        R[0, 1:] += R[0, 0] * (self.centre - centre)
        return R


def compute_r_factor(rows: Floats) -> Floats:
    """Return the R factor of the QR factorisation of `rows`."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def pad_rows(R: Floats) -> Floats:
    """Pad R with zero rows to one of a few sizes, so that few shapes are compiled."""
    padding = compute_padded_length(*R.shape) - len(R)
    return np.pad(R, ((0, padding), (0, 0))) if padding else R


def compute_padded_length(length: int, max_length: int) -> int:
    return min(max_length, max(64, 1 << (length - 1).bit_length()))


def merge_summaries(summaries: Sequence[Summary]) -> Summary:
    """Return the summary of the union of the rows, by factorising the stacked R factors of `summaries`."""
    if len(summaries) == 1:
        return summaries[0]
    centre = max(summaries, key=lambda summary: summary.rows - summary.zero_weight_count).centre
    with np.errstate(all="ignore"):
        R = compute_r_factor(np.vstack([summary.recentre(centre) for summary in summaries]))
    zero_weight_count = sum(summary.zero_weight_count for summary in summaries)
    return Summary(sum(summary.rows for summary in summaries), centre, R, zero_weight_count)
