"""A person's own export, such as Letterboxd's or IMDb's. Imports nothing heavy."""

from collections.abc import Iterable

from recsys_spark.errors import DataError
from recsys_spark.inputs.formats.dialect import find_dialect, split_rows, text_lines
from recsys_spark.inputs.spelling import name_key
from recsys_spark.wording import counted


def read_small_file(content: bytes | str, file: str, expected: Iterable[str]) -> list[dict[str, str]]:
    """The rows of a delimited file with a header, keyed by `name_key`: `Your Rating` is `yourrating`.

    `expected` lists column names that may occur, by which the header is found below a title.
    """
    try:
        text = content if isinstance(content, str) else content.decode()
    except UnicodeDecodeError:
        raise DataError(f'{file} is not UTF-8 text. Save it again as "CSV UTF-8".') from None
    dialect, _ = find_dialect(text, file, set(map(name_key, expected)), header="yes")
    keys = [name_key(name) for name in dialect.names]
    rows = [row for _, row in split_rows(text_lines(text, file)[dialect.skip_lines :], dialect.separator)]
    for number, row in enumerate(rows, 1):
        if len(row) < len(keys) or any(row[len(keys) :]):
            shown = dialect.separator.join(row)[:200]
            raise DataError(f"{file}: row {number} does not fit the {counted(len(keys), 'column')}: {shown}")
    return [dict(zip(keys, row, strict=False)) for row in rows]
