"""Queries as people type them, made from real titles by seeded rules. They share no code with the search."""

import random
import re

import pandas as pd

WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen".split()  # noqa: SIM905
ROMAN = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii"]
SMALL = ["of", "the", "a", "in", "on", "to", "and", "for", "with", "at"]


def read_films(folder):
    """title, year and count, the most rated first."""
    films = pd.read_csv(folder / "movies.csv")
    counts = pd.read_csv(folder / "ratings.csv", usecols=["movieId"]).movieId.value_counts()
    years = films.title.str.extract(r"\((\d{4})\)\s*$")[0].astype(float).fillna(0).astype(int)
    films = films.assign(year=years, count=films.movieId.map(counts).fillna(0).astype(int))
    return films.sort_values("count", ascending=False, kind="stable", ignore_index=True)


def spoken(title):
    """ "Matrix, The (1999)" gives "the matrix"."""
    name = re.sub(r"^(.*), (The|An?)$", r"\2 \1", re.sub(r"\s*\(.*", "", title) or title)
    return " ".join(re.sub(r"[^\w&]", " ", name.lower().replace("'", "")).split())


def _replacing(name, chance, replacements):
    """One word changed, by the first of `replacements` that gives something for it."""
    words = name.split()
    changes = [(at, new) for at, word in enumerate(words) if (new := replacements(word, at)) is not None]
    if not changes:
        return None
    at, new = chance.choice(changes)
    return " ".join(filter(None, [*words[:at], new, *words[at + 1 :]]))


def other_number(name, chance):
    def respelt(word, at):
        if word in WORDS[1:] or (at and word in ROMAN[2:]):
            return str(WORDS.index(word) if word in WORDS else ROMAN.index(word))
        if word.isdecimal() and 1 < int(word) < len(WORDS):
            return chance.choice([WORDS[int(word)], *ROMAN[int(word) :][: bool(at)]])
        return None

    changed = _replacing(name, chance, respelt)
    return changed and (changed.replace(" part ", " ") if chance.random() < 0.5 else changed)


def numbered_sequel(name, chance):
    """ "terminator 2 judgment day" gives "terminator 2"."""
    found = re.match(r"(\D+ (?:[2-9]|ii|iii|iv|vi)) \w", name)
    return found and (other_number(found[1], chance) if chance.random() < 0.5 else found[1])


def wrong_small_word(name, chance):
    def other(word, at):
        return (
            chance.choice(["", *(small for small in SMALL if small != word)])
            if at and word in SMALL
            else None
        )

    return _replacing(name, chance, other)


def typo(name, chance):
    def slipped(word, _):
        if len(word) < 4 or not word.isalpha():
            return None
        at, letter = chance.randrange(1, len(word) - 1), chance.choice("aeinorst")
        middles = [word[at + 1] + word[at], word[at + 1], letter + word[at + 1], letter + word[at : at + 2]]
        return word[:at] + chance.choice(middles) + word[at + 2 :]

    return _replacing(name, chance, slipped) if len(name) > 6 else None


RULES = {
    "as spoken": lambda name, _: name,
    "no article": lambda name, _: name.removeprefix("the ") if name.startswith("the ") else None,
    "another number": other_number,
    "a numbered sequel": numbered_sequel,
    "a wrong small word": wrong_small_word,
    "a typo": typo,
    "half typed": lambda name, _: name[: 3 * len(name) // 4] if len(name) > 16 else None,
}


def queries(titles, seed, per_rule):
    """(rule, query, the title as spoken). Any film of that name is right, since no year is typed."""
    chance = random.Random(seed)
    for rule, change in RULES.items():
        changed = ((change(name, chance), name) for name in map(spoken, chance.sample(titles, len(titles))))
        yield from [(rule, query, name) for query, name in changed if query][:per_rule]
