"""A title's alternative names, normalized for search."""

import re
from collections.abc import Iterator, Sequence

from anyascii import anyascii

ARTICLES = frozenset(
    {"the", "a", "an", "le", "la", "les", "l", "un", "une", "el", "los", "las", "una", "il", "lo", "i", "gli"}
    | {"der", "die", "das", "ein", "eine", "den", "det", "de", "het", "o", "os", "as"}
)
# Elsewhere a word such as "Die" or "I" is an article only where the catalog says so: "Boot, Das".
ENGLISH_ARTICLES = frozenset({"the", "a", "an"})
SMALL_WORDS = ENGLISH_ARTICLES | frozenset(
    "about and are as at by for from his her in into is it my of on or our to with your".split()  # noqa: SIM905
)

_YEAR = re.compile(r"\s*\((\d{4})(?:[-–]\d{0,4})?\)\s*$")
_ASIDE = re.compile(r"\(([^()]*)\)")
_ALSO_KNOWN_AS = re.compile(r"^\s*a\.?k\.?a\b\.?", re.IGNORECASE)
_MOVED_ARTICLE = re.compile(rf"(.+), ({'|'.join(ARTICLES)})'?\s*(:.*| - .*)?", re.IGNORECASE)
_UNSPACED_SCRIPT = re.compile("[\u3040-\u9fff\uac00-\ud7af]")
_TO_WORDS = bytes(ord(chr(code).lower()) if chr(code).isalnum() and code < 128 else 32 for code in range(256))
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())


def fold(text: str) -> str:
    """Lower-case ASCII words: "Léon: The Professional" gives "leon the professional"."""
    plain = text if text.isascii() else anyascii(_UNSPACED_SCRIPT.sub(r" \g<0> ", text))
    words = plain.replace("&", " and ").encode().translate(_TO_WORDS, b"'").decode().split()
    return " ".join(words) or "".join(text.split())  # there are films called "$" and "..."


def titles_holding(titles: Sequence[str], word: str) -> list[int]:
    """The positions of the titles that may hold a folded word. Far quicker than folding them."""
    wanted = word.encode()
    return [
        position
        for position, title in enumerate(titles)
        if not title.isascii() or wanted in title.encode().translate(_TO_WORDS, _PUNCTUATION)
    ]


def split_year(title: str) -> tuple[str, int | None]:
    """ "Heat (1995)" gives ("Heat", 1995)."""
    start = title.rfind("(")
    year = _YEAR.match(title, start) if start > 0 else None
    return (title[:start].rstrip(), int(year[1])) if year else (title, None)


def without_small_words(name: str) -> str:
    return " ".join(word for word in name.split() if word not in SMALL_WORDS) or name


def without_article(name: str) -> str:
    first, _, rest = name.partition(" ")
    return rest if rest and first in ENGLISH_ARTICLES else name


def names_of(title: str) -> list[str]:
    """A title's folded names, without its year and with its articles in front. The main one is first.

    "Boot, Das (Boat, The) (1981)" gives "das boot", "boot" and "the boat", among others.
    """
    title = split_year(title)[0]
    if "(" not in title:
        return _in_reading_order(title) if ", " in title else [fold(title)]
    return list(dict.fromkeys(filter(None, _with_asides(title))))


def parts_of(title: str) -> list[str]:
    """The folded series, episode and subtitle of "Star Wars: Episode V - The Empire Strikes Back"."""
    main = _ASIDE.sub(" ", title).strip()
    return [_in_reading_order(part)[0] for part in re.split(": | - ", main)]


def short_names_of(title: str) -> list[str]:
    """What people say in place of a long title: its series, also with the episode or the subtitle."""
    if ": " not in title and " - " not in title:
        return []
    parts = parts_of(title)
    return [
        parts[0],
        *([" ".join(parts[:2]), f"{parts[0]} {parts[-1]}"] if len(parts) > 2 else []),
    ]


def _with_asides(title: str) -> Iterator[str]:
    # Brackets may be part of the name, as in "(500) Days of Summer", or hold another name.
    main = _ASIDE.sub(" ", title).strip()
    if not title.rstrip().endswith(")"):
        yield fold(title)
    yield from _in_reading_order(main)
    for aside in _ASIDE.findall(title):
        yield from _in_reading_order(_ALSO_KNOWN_AS.sub("", aside))
    yield fold(title)


def _in_reading_order(name: str) -> list[str]:
    moved = _MOVED_ARTICLE.fullmatch(name.strip())
    if moved is None:
        return [fold(name)]
    article, rest = moved[2].lower(), fold(moved[1] + (moved[3] or ""))
    return [f"{article} {rest}"] if article in ENGLISH_ARTICLES else [f"{article} {rest}", rest]
