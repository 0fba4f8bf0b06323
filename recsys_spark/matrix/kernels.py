"""The compiled loops that build slices. `_idx` is a dense position, never the user's own id."""

import numpy as np

from recsys_spark.engine.compiled import kernel, kernel_inline
from recsys_spark.inputs.validate import NO_TIME

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MOST_HUNDREDTHS = 12_700


@kernel
def hash_texts(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """FNV-1a of each string of an Arrow array."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(hashes)):
        state = 0
        for byte in data[offsets[row] : offsets[row + 1]]:
            state = (state ^ byte) * 0x100000001B3
        hashes[row] = state
    return hashes


@kernel
def hash_partition(keys: np.ndarray, n_slices: int) -> np.ndarray:
    """A slice for each key. Multiplying first keeps ids that count in tens from piling up in one."""
    slices = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        mixed = np.int64((np.uint64(keys[row]) * GOLDEN) >> np.uint64(32))
        slices[row] = (mixed * n_slices) >> 32
    return slices


@kernel
def group_rows(group_idx: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: group g has the rows `rows[indptr[g]:indptr[g + 1]]`."""
    indptr = np.zeros(n_groups + 1, np.int64)
    for group in group_idx:
        indptr[group + 1] += 1
    for group in range(n_groups):
        indptr[group + 1] += indptr[group]
    cursor = indptr.copy()
    rows = np.empty(len(group_idx), np.intp)  # which `take` would otherwise convert to, for each column
    for row, group in enumerate(group_idx):
        rows[cursor[group]] = row
        cursor[group] += 1
    return indptr, rows


@kernel
def keep_latest(
    indptr: np.ndarray,
    rows: np.ndarray,
    item_idx: np.ndarray,
    rating: np.ndarray,
    time: np.ndarray,
    n_items: int,
) -> int:
    """Leave one row for each user and item, in place, and return how many are left.

    The latest wins, and at equal times the highest. `time` is empty if the input has none.
    """
    position = np.full(n_items, -1, np.int32)  # where each item was last kept
    n_kept, start = 0, 0
    for user in range(len(indptr) - 1):
        first_kept = n_kept
        for row in rows[start : indptr[user + 1]]:
            at = position[item_idx[row]]
            if at < first_kept:
                position[item_idx[row]] = n_kept
                rows[n_kept] = row
                n_kept += 1
            elif len(time) and time[row] != time[rows[at]]:
                if time[row] > time[rows[at]]:
                    rows[at] = row
            elif rating[row] > rating[rows[at]]:
                rows[at] = row
        start, indptr[user + 1] = indptr[user + 1], n_kept
    return n_kept


@kernel
def add_up_repeats(
    indptr: np.ndarray,
    rows: np.ndarray,
    item_idx: np.ndarray,
    rating: np.ndarray,
    time: np.ndarray,
    n_items: int,
    n_pairs: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's number of events, sum of ratings, first time and last time, in `keep_latest`'s order.

    Rows with one time are one event, as two lines of an invoice are one order.
    """
    counts, sums = np.zeros(n_pairs, np.int32), np.zeros(n_pairs)
    first, last = np.full(n_pairs, NO_TIME), np.full(n_pairs, NO_TIME)
    position, n_seen = np.full(n_items, -1, np.int32), 0
    for user in range(len(indptr) - 1):
        first_of_user, own = n_seen, rows[indptr[user] : indptr[user + 1]]
        for row in own:
            if position[item_idx[row]] < first_of_user:
                position[item_idx[row]] = n_seen
                n_seen += 1
            sums[position[item_idx[row]]] += rating[row]
        for row in own[np.argsort(time[own])] if len(time) else own:
            at, moment = position[item_idx[row]], time[row] if len(time) else NO_TIME
            counts[at] += moment == NO_TIME or moment != last[at]
            first[at], last[at] = moment if first[at] == NO_TIME else first[at], moment
    return counts, sums, first, last


@kernel
def sum_of_hashes(
    user_keys: np.ndarray,
    item_keys: np.ndarray,
    indptr: np.ndarray,
    item_idx: np.ndarray,
    rating_bits: np.ndarray,
    time: np.ndarray,
) -> np.uint64:
    """A checksum of the ratings in any order. `time` is empty if the input has none."""
    total = np.uint64(0)
    for user, user_key in enumerate(user_keys):
        of_user = _mix(np.uint64(1), user_key)
        for row in range(indptr[user], indptr[user + 1]):
            state = _mix(_mix(of_user, item_keys[item_idx[row]]), rating_bits[row])
            total += _mix(_mix(state, time[row] if len(time) else 0), 0)
    return total


@kernel_inline
def _mix(state: np.uint64, value: int) -> np.uint64:
    product = (state ^ np.uint64(value)) * GOLDEN
    return product ^ product >> np.uint64(32)


@kernel
def item_totals(item_idx: np.ndarray, rating: np.ndarray, n_items: int) -> tuple[np.ndarray, ...]:
    """Each item's number of ratings, their sum, and how many of them are 0."""
    counts, sums, zeros = np.zeros(n_items, np.int64), np.zeros(n_items), np.zeros(n_items, np.int64)
    for row, item in enumerate(item_idx):
        counts[item] += 1
        sums[item] += rating[row]
        if rating[row] == 0:
            zeros[item] += 1
    return counts, sums, zeros


@kernel
def hundredths_used(rating: np.ndarray) -> np.ndarray:
    """Which of 0.01, 0.02 ... 127.00 occur. Position 0 stands for any other rating."""
    used = np.zeros(MOST_HUNDREDTHS + 1, np.bool_)
    recent = np.full(256, np.nan)  # ratings take few values, and the test is slow
    for value, bits in zip(rating, rating.view(np.uint64)):  # noqa: B905 (Numba has no strict)
        slot = (bits * GOLDEN) >> np.uint64(56)
        if recent[slot] == value:
            continue
        recent[slot] = value
        hundredths = np.rint(value * 100.0)
        on_scale = 0 < hundredths <= MOST_HUNDREDTHS and hundredths / 100 == value
        used[int(hundredths) if on_scale else 0] = True
    return used
