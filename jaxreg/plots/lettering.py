"""Prepares a user's names for a matplotlib figure: as plain text, in a font that has their characters."""

from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontProperties

from jaxreg.display import escape_control_characters

LONGEST = 44  # characters


def shortened(name: str, longest: int = LONGEST) -> str:
    """Returns `name` on one line, cut with an ellipsis to at most `longest` characters.

    >>> shortened("living\\narea")
    'living area'
    """
    name = escape_control_characters(" ".join(name.split()))
    return name if len(name) <= longest else f"{name[: longest - 1]}…"


def lettered(text: str) -> tuple[str, dict[str, Any]]:
    """Returns `text` as it should be drawn, and the keywords for matplotlib's `Text`.

    A character that no installed font has is written as its escape code, and not drawn as a box.
    """
    families = list(rcParams["font.family"])
    missing = _missing(set(text), FontProperties(family=families))
    for family in _installed_families() if missing else ():
        if (left := _missing(missing, FontProperties(family=[family]))) != missing:
            families, missing = [*families, family], left
        if not missing:
            break
    text = "".join(ascii(character)[1:-1] if character in missing else character for character in text)
    return text, {"fontfamily": families, "parse_math": False, "usetex": False}


def _missing(characters: set[str], properties: FontProperties) -> set[str]:
    font = font_manager.get_font(font_manager.findfont(properties))
    return {character for character in characters if not font.get_char_index(ord(character))}


@cache
def _installed_families() -> list[str]:
    """Lists the installed fonts, sans-serif first. "Last Resort" is left out, as it draws only boxes."""
    names = {
        font.name
        for font in font_manager.fontManager.ttflist
        if font.style == "normal"
        and font.weight == 400
        and "lastresort" not in font.name.lower().replace(" ", "")
    }
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, not name.endswith("SC"), name))
