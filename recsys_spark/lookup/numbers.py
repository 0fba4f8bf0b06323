"""One spelling for the numbers in titles: "Part II", "two" and "2" all become "2"."""

import re

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_MORE_WORDS = "sixteen seventeen eighteen nineteen twenty"
_TENS = "thirty forty fifty sixty seventy eighty ninety"
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth"

DIGITS = {
    **{word: str(number) for number, word in enumerate(f"{_WORDS} {_MORE_WORDS}".split())},
    **{word: str(10 * number) for number, word in enumerate(_TENS.split(), 3)},
    **{word: str(number) for number, word in enumerate(_ROMAN.split(), 1)},
    **{word: f"{n}{['st', 'nd', 'rd', 'th'][min(n - 1, 3)]}" for n, word in enumerate(_ORDINALS.split(), 1)},
}
INSTALMENTS = frozenset({"part", "pt", "episode", "ep", "vol", "volume", "chapter"})
NUMBER_WORDS = frozenset({*DIGITS, *INSTALMENTS, "hundred"})

_INSTALMENT = re.compile(rf"\b(?:{'|'.join(INSTALMENTS)}) (?=\d)")
_COMPOUND = re.compile(r"\b([2-9])0 ([1-9])\b")


def in_digits(name: str) -> str:
    """Of a folded name: "back to the future part ii" gives "back to the future 2"."""
    words = name.split()
    if NUMBER_WORDS.isdisjoint(words):
        return name
    # "I" is a number only after a word such as "Part".
    spelt = (
        word if word == "i" and before not in INSTALMENTS else DIGITS.get(word, word)
        for before, word in zip(["", *words], words, strict=False)
    )
    return _INSTALMENT.sub("", _COMPOUND.sub(r"\1\2", " ".join(spelt)).replace(" hundred", "00"))
