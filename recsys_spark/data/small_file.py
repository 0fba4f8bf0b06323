"""A person's own export, such as Letterboxd's or IMDb's. Imports nothing heavy."""

from collections.abc import Iterable

from recsys_spark.data.layout import find_layout, split_rows, text_lines
from recsys_spark.data.spelling import name_key
from recsys_spark.errors import DataError


def read_small_file(content: bytes | str, file: str, expected: Iterable[str]) -> list[dict[str, str]]:
    """The rows of a delimited file with a header, keyed by `name_key`: `Your Rating` is `yourrating`.

    `expected` lists column names that may occur, by which the header is found below a title.
    """
    try:
        text = content if isinstance(content, str) else content.decode()
    except UnicodeDecodeError:
        raise DataError(f'{file} is not UTF-8 text. Save it again as "CSV UTF-8".') from None
    layout, _ = find_layout(text, file, set(map(name_key, expected)), header="yes")
    keys = [name_key(name) for name in layout.names]
    rows = [row for _, row in split_rows(text_lines(text, file)[layout.skip_lines :], layout.separator)]
    for row in rows:
        if len(row) < len(keys) or any(row[len(keys) :]):
            shown = layout.separator.join(row)[:200]
            raise DataError(f"{file} has {len(keys)} columns, but this row has {len(row)} cells: {shown}")
    return [dict(zip(keys, row, strict=False)) for row in rows]
