"""How people spell column names and numbers. Plain Python, so that it is quick to import."""

import re
import unicodedata
from collections.abc import Iterable

# How R, pandas, databases and spreadsheets write a missing number.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N")

# 17850.0 is what pandas makes of an integer column with gaps. Three zeros could be thousands.
ZERO_FRACTION = r"[.,]00?$"
PLAIN_INTEGER = r"^(0|-?[1-9][0-9]*)([.,]00?)?$"

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?"),
    ".": re.compile(r"[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]*)?"),
    " ": re.compile(r"[-+]?[1-9][0-9]{0,2}( [0-9]{3})+([.,][0-9]*)?"),
}
_DECIMAL_COMMA = re.compile(r"[-+]?([0-9. ]+,([0-9]{1,2}|[0-9]{4,})|0,[0-9]+)")


def name_key(name: str) -> str:
    """`User ID`, `userId`, `user.id` and RecBole's `user_id:token` are one name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(filter(str.isalnum, re.sub(r":(token|float)(_seq)?$", "", folded)))


def parse_number(text: str, decimal: str | None = None) -> float | None:
    """None if `text` is no number, or is like 1,234 while the decimal mark is unknown."""
    if text.isascii() and text.isdigit():
        return float(text)
    text = unicodedata.normalize("NFKC", text).strip().replace("−", "-")
    for mark, grouped in _GROUPED.items():
        if not grouped.fullmatch(text):
            continue
        if mark != " " and sum(map(text.count, ",. ")) == 1:  # 1,234 and 1.234 read two ways
            if mark == "," and decimal is None:
                return None
            if (mark == ",") == (decimal == "comma"):
                break
        text = text.replace(mark, "")
        break
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def is_number(text: str) -> bool:
    return parse_number(text, "point") is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """`comma` if a cell can only be read with a decimal comma."""
    return "comma" if any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells) else None
