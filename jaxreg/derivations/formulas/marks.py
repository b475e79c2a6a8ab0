"""Narrows the marked part of a wrong formula to the one character that its fix changes."""

import re
from contextlib import suppress
from dataclasses import replace

from jaxreg.derivations.formulas.syntax.parsing import parse
from jaxreg.derivations.formulas.syntax.scanning import scan
from jaxreg.derivations.verification import Check, Unread

_CHANGES = {"+": "-", "-": "+", "−": "+", "0": "1j", "1": "20j", "2": "1j", "i": "j", "j": "i"}
_LONGEST = 240


def narrowed(check: Check, plain: bool) -> Check:
    if not check.fix or not check.span or check.span[1] - check.span[0] > _LONGEST:
        return check
    start, end = check.span
    side = check.subject[start:end]
    for match in re.finditer(r"[-+−012]|(?<=_)[ij]", side):
        for other in _CHANGES[match[0]]:
            edited = side[: match.start()] + other + side[match.end() :]
            with suppress(Unread, RecursionError, LookupError, ValueError):
                if check.fix.endswith(f"= {parse(scan(edited, plain, {}))}"):
                    return replace(check, span=(start + match.start(), start + match.end()))
    return check
