"""Where quoted cells lie in CSV bytes, so that a file can be cut between rows without parsing it.

A run of an even number of quotes changes nothing. An odd run at the start of a cell opens a quoted
cell, or closes one that is open. Any other odd run closes one or is an inch mark, and either way no
cell is open after it. So the last such run settles the state, wherever the bytes began.
"""

import numpy as np

QUOTE = ord('"')
# No quoted cell may be longer: this is how far a cut looks back.
LONGEST_CELL = 2**18


def last_row_end(text: bytes, delimiter: bytes | None) -> int:
    """The offset just after the last line end that is outside quotes, or 0. No delimiter: no quoting."""
    start = max(len(text) - LONGEST_CELL, 0)
    end = _last_line_end(text, len(text))
    if delimiter is None or text.find(b'"', start) < 0:
        return end
    opens, closes = _quoted_cells(text[start:], delimiter)
    for opened, closed in zip(opens[::-1] + start, closes[::-1] + start, strict=True):
        if closed < end:
            break
        if opened < end:
            end = _last_line_end(text, opened)
    return end


def runaway_quote(text: bytes, delimiter: bytes) -> int | None:
    """The offset of a quote that swallows the following lines, because no cell's end closes it."""
    opens, closes = _quoted_cells(text, delimiter)
    data = np.frombuffer(text + b'"', np.uint8)
    badly_closed = ~_is_boundary(data[closes], delimiter + b" ")
    for opened, closed in zip(opens[badly_closed], closes[badly_closed], strict=True):
        if _last_line_end(text[opened:closed], closed):
            return int(opened)
    return None


def _last_line_end(text: bytes, before: int) -> int:
    line_feed = text.rfind(b"\n", 0, before)
    return max(line_feed, text.rfind(b"\r", line_feed + 1, before)) + 1


def _quoted_cells(text: bytes, delimiter: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The offset of each opening quote, and the offset after its closing one (the end, if there is none)."""
    data = np.frombuffer(b"\n" + text + b"\n", np.uint8)
    edges = np.flatnonzero(np.diff(data == QUOTE))
    starts, ends = edges[::2], edges[1::2]
    odd = (ends - starts) % 2 == 1
    starts, ends = starts[odd], ends[odd]

    begins_cell = _is_boundary(data[starts], delimiter)
    position = np.arange(len(starts))
    last_settled = np.maximum.accumulate(np.where(begins_cell, -1, position))
    opening = np.flatnonzero((position - last_settled) % 2 == 1)
    return starts[opening], np.append(ends, len(text))[opening + 1]


def _is_boundary(data: np.ndarray, delimiters: bytes) -> np.ndarray:
    return np.isin(data, list(delimiters + b"\r\n"))
