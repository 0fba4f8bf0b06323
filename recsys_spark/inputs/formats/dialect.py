"""The dialect of a delimited file, found from its first lines: the separator, the header and any title.

The column names that the caller expects guide the search. General sniffers (`csv.Sniffer`, DuckDB's) lack
that clue: they miss `::` and spaces as separators, take a first row of text ids for a header, and skip good
rows above a ragged one without a word.
"""

import csv
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.base import FIRST_ROWS
from recsys_spark.inputs.spelling import MISSING, is_number, name_key

# On a tie the earlier wins: commas also occur in numbers and titles, and bars in lists of genres.
SEPARATORS = ("::", "\t", ";", ",", "|")
# CSV parsers split on one byte, so a longer separator is first replaced by this control character.
STAND_IN = "\x1f"
HEADER_WITHIN = 40

Cells = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: tuple[str, ...]  # a column with no name is called by its position: "1", "2", ...
    has_header: bool = False
    skip_lines: int = 0  # lines above the first row of data, not counting empty ones
    padded: bool = False  # a space follows each separator
    quoted: bool = True

    @property
    def delimiter(self) -> str:
        return _delimiter(self.separator)


def find_dialect(
    head: str, file: str, known: Collection[str], separator: str | None = None, header: str = "auto"
) -> tuple[Dialect, list[Cells]]:
    """The dialect of a file that starts with the whole lines `head`, and its first well-formed rows.

    `known` holds the `name_key` of each column name that the caller would recognize.
    """
    lines = text_lines(head, file)
    separator = separator or _best_separator(lines, known)
    numbered = list(islice(split_rows(lines, separator), FIRST_ROWS))
    if not numbered:
        raise DataError(f"{file} is empty. Export it again.")
    rows = [row for _, row in numbered]
    start, has_header = _find_start(rows, known, header, file)
    body = rows[start + has_header :]
    width = _width(rows[start], body)
    given = rows[start] if has_header else []
    names = [(given[i] if i < len(given) else "") or str(i + 1) for i in range(width)]
    above = start + has_header
    dialect = Dialect(
        separator,
        names=tuple(f"{name} {i + 1}" if name in names[:i] else name for i, name in enumerate(names)),
        has_header=has_header,
        skip_lines=numbered[above - 1][0] if above else 0,
        padded=lines[numbered[start][0] - 1].count(separator + " ") >= max(width - 1, 1),
        quoted=separator != "::",
    )
    return dialect, [row for row in body if len(row) == width]


def text_lines(text: str, file: str) -> list[str]:
    """The lines that are not empty."""
    if text.startswith(("PK\x03\x04", "\ufffd\ufffd\x11")):
        raise DataError(f"{file} is a workbook or an archive, not text. Save its table as CSV.")
    if text.lstrip("\ufeff[ \r\n").startswith("{") and '":' in text[:1000]:
        raise DataError(f"{file} is JSON, and CSV was expected. A file of JSON Lines must end in .jsonl.")
    if text.count("\0") * 4 > len(text):
        raise DataError(f"{file} is not UTF-8 text. If it was saved as Unicode text, pass --encoding utf-16.")
    return [line + "\n" for line in text.removeprefix("\ufeff").replace("\r", "\n").split("\n") if line]


def split_rows(lines: list[str], separator: str) -> Iterator[tuple[int, Cells]]:
    """The trimmed cells of each row that is not blank, after the number of the line on which it ends."""
    delimiter = _delimiter(separator)
    reader = csv.reader(
        (line.replace(separator, delimiter)[: csv.field_size_limit()] for line in lines),
        delimiter=delimiter,
        skipinitialspace=separator != " ",
        quoting=csv.QUOTE_NONE if separator == "::" else csv.QUOTE_MINIMAL,
    )
    for cells in reader:
        row = [cell.strip() for cell in cells]
        if any(row):
            yield reader.line_num, row


def _delimiter(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else STAND_IN


def _best_separator(lines: list[str], known: Collection[str]) -> str:
    def merit(separator: str) -> tuple[int, float]:
        rows = [row for _, row in islice(split_rows(lines, separator), HEADER_WITHIN)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            return 0, 0
        names = max(_count_known(row, known) for row in rows if len(row) > 1)
        return names, max(widths.values()) / len(rows)

    top = "".join(lines[:FIRST_ROWS])
    present = [separator for separator in SEPARATORS if separator in top]
    if len(present) == 1 and " " not in top:
        return present[0]
    best = max(present or [","], key=merit)
    # Spaces come last of all, because any sentence or date has some.
    return best if any(merit(best)) or merit(" ")[1] < 0.9 else " "


def _count_known(row: Cells, known: Collection[str]) -> int:
    return len({name_key(cell) for cell in row if not cell[:1].isdigit()}.intersection(known))


def _find_start(rows: list[Cells], known: Collection[str], header: str, file: str) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row holds names."""
    top = rows[:HEADER_WITHIN]
    is_list = sum(len(row) == 1 for row in top) * 2 > len(top)
    first = 0 if is_list else next((i for i, row in enumerate(top) if not _is_caption(row)), 0)
    if header == "no":
        return first, False
    shapes = [[is_number(cell) if cell else None for cell in row] for row in rows[: HEADER_WITHIN + 1]]
    # Data may hold known names, such as the magazine "Time", but has numbers where other rows have them.
    is_data = [any(shape) and shapes.count(shape) > 1 for shape in shapes]
    counts = [0 if is_data[i] else _count_known(row, known) for i, row in enumerate(top)]
    if counts[first] and len(top[first]) > 2 and all(shapes[first][1:]):  # a pivot table: user, then item ids
        return first, True
    if max(counts) < 2:
        return first, header == "yes" or _reads_as_names(rows[first], rows[first + 1 :], counts[first] > 0)
    start = counts.index(max(counts))
    if header == "auto" and start > first and shapes[start - 1] in shapes[start + 1 :]:
        raise DataError(
            f"{file} has rows of data above what looks like its header: {', '.join(top[start])}. Move that "
            "row to the top; or pass --header no if it is data, or --header yes to skip the rows above it."
        )
    return start, True


def _is_caption(row: Cells) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) == 1 and not is_number(filled[0])


def _reads_as_names(row: Cells, body: list[Cells], familiar: bool) -> bool:
    if row == [str(i) for i in range(len(row))] and len(row) > 2:  # pandas' default names
        return True
    if any(map(is_number, row)):
        return False
    columns = zip(row, *(other for other in body if len(other) == len(row)), strict=True)
    return familiar or any(
        name not in MISSING and not _has_digit(name) and cells and all(map(_has_digit, cells))
        for name, *cells in columns
    )


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _width(first: Cells, body: list[Cells]) -> int:
    """The first row's width, unless most rows differ from it only by separators at the end."""
    if not body:
        return len(first)
    usual = Counter(map(len, body)).most_common(1)[0][0]
    extra = [row[min(usual, len(first)) :] for row in (first, *body) if len(row) in (usual, len(first))]
    return len(first) if any(map(any, extra)) else usual
