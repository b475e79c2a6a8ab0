"""The data that a loop may be fitting: what stays fixed while it turns, or is drawn from what does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxreg.arrays import Floats
from jaxreg.derivations.code.loops.watch import MOST_PARAMETERS, Turn, last_name
from jaxreg.derivations.functions.names import role_of

type Series = dict[str, list[Floats]]  # a value for each turn


@dataclass
class Pool:
    """Columns of one length, each (turns, m), with no two alike and none of ones.

    `tables` lists the columns of each variable. The rows of a `drawn` pool change from turn to turn.
    """

    turns: list[int]
    drawn: bool
    columns: list[Floats] = field(default_factory=list)
    tables: dict[str, list[int]] = field(default_factory=dict)
    _known: dict[bytes, int] = field(default_factory=dict)

    @property
    def m(self) -> int:
        return int(self.columns[0].shape[1])

    @property
    def usable(self) -> bool:
        """Whether it has a feature and a target. They are one column where made-up data fits exactly."""
        return 1 < len(self.columns) <= 2 * MOST_PARAMETERS or (
            len(self.columns) == 1 and {"X", "y"} <= self.roles(0)
        )

    def add(self, name: str, table: Floats) -> None:
        """`table` is (turns, m, k)."""
        found = []
        for column in np.moveaxis(table, 2, 0):
            if np.isfinite(column).all() and not (column == 1).all() and column.any():
                found.append(self._known.setdefault(column.tobytes(), len(self.columns)))
                if found[-1] == len(self.columns):
                    self.columns.append(np.ascontiguousarray(column))
        if found:
            self.tables[name] = found

    def roles(self, column: int) -> set[str | None]:
        holders = (name for name, columns in self.tables.items() if column in columns)
        return {role_of(last_name(name.partition("@")[0])) for name in holders}


def series_of(turns: Sequence[Turn]) -> Series:
    """Each variable at the end of each turn, and each site's value, named `variable@site`."""
    merged = [
        turn.after
        | {f"{name}@{id(site)}": v for site, found in turn.seen.items() for name, v in found.items()}
        for turn in turns
    ]
    return {name: [each[name] for each in merged] for name in merged[0] if all(name in e for e in merged)}


def is_constant(values: Sequence[Floats]) -> bool:
    return all(np.array_equal(values[0], other, equal_nan=True) for other in values[1:])


def data_tables(series: Series) -> Series:
    """The tables whose numbers stay the same from turn to turn, though they may be shuffled."""
    return {
        name: values
        for name, values in series.items()
        if values[0].size > 1 and values[0].ndim <= 2 and len({value.shape for value in values}) == 1
        if is_constant(values) or is_constant([np.sort(value, axis=0) for value in values])
    }


def pools(turns: Sequence[Turn], state: Sequence[str], targets: frozenset[str]) -> list[Pool]:
    """The sets of columns that could be the data, with the whole data first and single rows last."""
    series = {name: values for name, values in series_of(turns).items() if name not in state}
    tables = data_tables(series)
    known = np.unique(np.concatenate([[1.0], *(values[0].ravel() for values in tables.values())]))
    counts = {
        int(v[0]) for v in scalars(series).values() if 2 <= v[0] < 1e9 and v[0] % 1 == 0 and not np.ptp(v)
    }
    found: dict[tuple[bool, int, tuple[int, ...]], Pool] = {}

    def add(name: str, values: Sequence[Floats], drawn: bool) -> None:
        for m, kept, table in _layouts(values, drawn):
            found.setdefault((drawn, -m, kept), Pool(list(kept), drawn)).add(name, table)

    for name, values in tables.items():
        add(name, values, drawn=False)
        for count in counts:  # the first rows, kept for training
            if len(values[0]) / 2 <= count < len(values[0]):
                add(name, [table[:count] for table in values], drawn=False)
    for name, values in series.items():
        if is_constant(values) or any(value.ndim > 2 for value in values):
            continue
        counter = all(value.size == 1 and value.item() % 1 == 0 for value in values)
        handed = name.partition(".")[0] in targets and not counter
        if handed or all(np.isin(value, known).all() for value in values):
            add(name, values, drawn=True)
        for table_name, table in tables.items():
            for rows in _indexed(table, values):
                add(f"{table_name}@{name}", rows, drawn=True)
    return [pool for _, pool in sorted(found.items()) if pool.usable]


def _layouts(values: Sequence[Floats], drawn: bool) -> Iterator[tuple[int, tuple[int, ...], Floats]]:
    """The ways to read values as tables (turns, m, k). A last, smaller batch is left out."""
    shape = Counter(value.shape for value in values).most_common(1)[0][0]
    kept = tuple(turn for turn, value in enumerate(values) if value.shape == shape)
    stacked = np.stack([values[turn] for turn in kept]).reshape(len(kept), shape[0] if shape else 1, -1)
    for table in (stacked, stacked.transpose(0, 2, 1)):
        _, m, k = table.shape
        across = table is not stacked and k > m > 1  # more features than rows is likelier the wrong way up
        if k <= MOST_PARAMETERS and (m > 1 or drawn) and not across:
            yield m, kept, table


def _indexed(tables: Sequence[Floats], indices: Sequence[Floats]) -> Iterator[list[Floats]]:
    """The rows that a changing index picks from a table, counting from 0 and from 1."""
    flat, m = np.concatenate([index.ravel() for index in indices]), len(tables[0])
    for first in (0, 1) if m > 1 and (flat % 1 == 0).all() else ():
        if first <= flat.min() and flat.max() < m + first:
            yield [
                table[index.ravel().astype(int) - first] for table, index in zip(tables, indices, strict=True)
            ]


def scalars(series: Series) -> dict[str, Floats]:
    """The single numbers among the series, each (turns,)."""
    return {
        name: np.array([value.item() for value in values])
        for name, values in series.items()
        if all(value.size == 1 for value in values)
    }
