"""Roles for a function's inputs: from their names, and where those say nothing, each in turn."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, permutations, takewhile

from jaxreg.derivations.functions.names import roles_of

_MOST_GUESSES = 48
_CARRIED = ("X", "y", "pairs", "theta", "w", "b", "m", "alpha", "penalty")  # by a global or an attribute
_WANTED = [
    ("X", "y", "theta", "alpha", "steps"),
    ("X", "y", "w", "b", "alpha", "steps"),
    ("pairs", "w", "b", "alpha"),
]


def within[Guessed](seconds: float, guesses: Iterable[Guessed]) -> Iterator[Guessed]:
    """The guesses, until trying them has taken this much processor time."""
    started = time.process_time()
    return takewhile(lambda guess: time.process_time() - started < seconds, guesses)


def assignments(
    required: Sequence[str], optional: Sequence[str], outside: Sequence[str], counts: Sequence[str] = ()
) -> Iterator[tuple[dict[str, str], bool]]:
    """Each name's role, and whether the names alone gave them.

    `outside` are the globals and attributes that the function reads. `counts` bound a `range`.
    """
    inside = [*required, *optional]
    roles = roles_of(inside)
    beyond = roles_of([*inside, *outside])
    if any(beyond[name] in ("X", "y", "w", "b") for name in outside):
        roles = {
            name: beyond[name] if roles[name] in ("theta", "m", "pairs") else roles[name] for name in inside
        }
    known = {name: role for name, role in roles.items() if role}
    known = {n: r for n, r in known.items() if n in required or r not in ("tolerance", "predictions")}
    for name in outside:
        role = "m" if name in ("m", "n", "N") and "w" in known.values() else beyond[name]
        if role in _CARRIED and name not in known:
            known[name] = str(role)
    for name in required:
        if name not in known and name in counts:
            known[name] = "m" if "steps" in known.values() else "steps"
    unknown = [name for name in required if name not in known]
    sizes = [name for name in required if known.get(name) == "m"]
    if not unknown and len(sizes) == 2:  # either of m and n may count the features
        yield from ((known | {name: "columns"}, False) for name in reversed(sizes))
    elif not unknown:
        yield known, True
        if {"w", "b"} <= set(known.values()):  # w0 may be the slope, and w1 the intercept
            yield {name: {"w": "b", "b": "w"}.get(role, role) for name, role in known.items()}, False
    yield from ((guess, False) for guess in islice(_guesses(known, unknown), _MOST_GUESSES))


def _guesses(known: dict[str, str], unknown: Sequence[str]) -> Iterator[dict[str, str]]:
    seen = set()
    apart = "w" in known.values() or "b" in known.values()
    for wanted in sorted(_WANTED, key=lambda roles: apart and "b" not in roles) if unknown else ():
        renamed = dict(known)
        if "b" in wanted and len(unknown) == 1:
            renamed = {name: "w" if role == "theta" else role for name, role in known.items()}
        missing = [role for role in wanted if role not in renamed.values()]
        if "w" in renamed.values() and "theta" in missing:
            missing.remove("theta")
        spare = ["columns", "tolerance", "batch size", "penalty"][
            : 4 if len(unknown) < 3 else max(len(unknown) - len(missing), 0)
        ]
        data = {"X", "y", "pairs"} & set(missing) if "predictions" not in known.values() else set()
        for chosen in permutations([*missing, *spare], len(unknown)):
            # The data comes first: a rate is of no use without it.
            if (
                data <= set(chosen) or len(data) > len(unknown) or "pairs" in known.values()
            ) and chosen not in seen:
                seen.add(chosen)
                yield renamed | dict(zip(unknown, chosen, strict=True))
                if set(chosen) == {"b"}:
                    yield {n: "b" if r == "w" else r for n, r in renamed.items()} | {unknown[0]: "w"}
