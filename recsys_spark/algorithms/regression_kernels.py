"""The compiled loops of regression.py."""

from typing import NamedTuple

import numpy as np

from recsys_spark.engine.compiled import kernel
from recsys_spark.similarity.kernels.intrinsics import prefetch

AHEAD = 6
STEPS = 3  # of conjugate gradients; more do not improve the lists


class Lists(NamedTuple):
    indptr: np.ndarray
    item_idx: np.ndarray  # uint32
    value: np.ndarray  # float32


class IndexedSequences(NamedTuple):
    """`likes.Sequences`, in which item i is at `positions[indptr[i]:indptr[i + 1]]`."""

    item_idx: np.ndarray
    gap: np.ndarray
    indptr: np.ndarray
    positions: np.ndarray


@kernel
def positions_by_item(item_idx: np.ndarray, is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    indptr = np.zeros(len(is_wanted) + 1, np.int64)
    for item in item_idx:
        indptr[item + 1] += is_wanted[item]
    for item in range(len(is_wanted)):
        indptr[item + 1] += indptr[item]
    cursor, positions = indptr.copy(), np.empty(indptr[-1], np.uint32)
    for position, item in enumerate(item_idx):
        if is_wanted[item]:
            positions[cursor[item]] = position
            cursor[item] += 1
    return indptr, positions


@kernel
def choose_sources(
    targets: np.ndarray,
    n_wanted: np.ndarray,
    neighbors: Lists,
    sequences: IndexedSequences,
    nearness: np.ndarray,
    follow_scale: np.ndarray,
) -> Lists:
    """For each target, the items with the largest sum of their cosine and their nearness before it."""
    n_items, room = len(n_wanted), 0
    for target in targets:
        room += n_wanted[target]
    chosen = Lists(
        np.zeros(len(targets) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
    )
    follows, cosines = np.zeros(n_items, np.uint32), np.zeros(n_items, np.float32)
    reached, sort_keys = np.empty(n_items + 1, np.uint32), np.empty(n_items, np.int64)
    end = 0
    for row, target in enumerate(targets):
        n_reached = _add_predecessors(target, sequences, nearness, follows, reached)
        for at in range(neighbors.indptr[target], neighbors.indptr[target + 1]):
            item = neighbors.item_idx[at]
            cosines[item], reached[n_reached] = neighbors.value[at], item
            n_reached += follows[item] == 0
        for at, item in enumerate(reached[:n_reached]):
            value = np.float32(cosines[item] + follows[item] * follow_scale[item] * follow_scale[target])
            sort_keys[at] = np.int64(value.view(np.int32)) << 32 | (n_items - item)  # ties: the more rated
            follows[item], cosines[item] = 0, 0
        for sort_key in _largest(sort_keys[:n_reached], n_wanted[target]):
            chosen.item_idx[end] = n_items - (sort_key & 0xFFFFFFFF)
            chosen.value[end] = np.int32(sort_key >> 32).view(np.float32)
            end += 1
        chosen.indptr[row + 1] = end
    return Lists(chosen.indptr, chosen.item_idx[:end], chosen.value[:end])


@kernel
def _add_predecessors(
    target: int, sequences: IndexedSequences, nearness: np.ndarray, follows: np.ndarray, reached: np.ndarray
) -> int:
    """Add up the nearness of what users liked before the target, and list those items in `reached`."""
    items, gaps, n_reached = sequences.item_idx, sequences.gap, 0
    positions = sequences.positions
    for entry in range(sequences.indptr[target], sequences.indptr[target + 1]):
        position, soon, half_steps = positions[entry], positions[min(entry + AHEAD, len(positions) - 1)], 0
        prefetch(gaps, soon + 1)
        prefetch(items, soon + 1)
        prefetch(items, soon + 17)
        for at in range(np.uint64(position + 1), np.uint64(min(position + len(nearness), len(items)))):
            half_steps += gaps[at]
            if half_steps >= len(nearness):
                break
            if half_steps:  # of ratings with one time, none follows another
                item = items[at]
                before, reached[np.uint64(n_reached)] = follows[item], item
                follows[item] = before + nearness[np.uint64(half_steps)]
                n_reached += before == 0
    return n_reached


@kernel
def _largest(keys: np.ndarray, k: int) -> np.ndarray:
    """The k largest, by quickselect in place, and then sorted so that their order is reproducible."""
    low, high = 0, len(keys) - 1
    while low < k <= high:
        middle = (low + high) // 2
        pivot, keys[middle], at = keys[middle], keys[high], low
        for entry in range(low, high):
            key = keys[entry]
            keys[entry], keys[at] = keys[at], key
            at += key > pivot
        keys[high], keys[at] = keys[at], pivot
        low, high = (at + 1, high) if at < k else (low, at - 1)
    return np.sort(keys[:k])


@kernel
def solve_ridge(chosen: Lists, neighbors: Lists, cut_offs: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """A weight for each chosen source. A pair of sources that no list holds gets the lower of `cut_offs`."""
    weights, most = np.zeros_like(chosen.value), 0
    for row in range(len(chosen.indptr) - 1):
        most = max(most, chosen.indptr[row + 1] - chosen.indptr[row])
    place = np.full(len(diagonal), most, np.uint16)  # other items fall in a spare row and column
    gram, floors = np.empty((most + 1, most + 1), np.float32), np.empty(most, np.float32)
    for row in range(len(chosen.indptr) - 1):
        start, end = chosen.indptr[row], chosen.indptr[row + 1]
        sources = chosen.item_idx[start:end]
        for a, source in enumerate(sources):
            place[source], floors[a] = a, cut_offs[source]
        for a in range(len(sources)):
            cells, floor = gram[a], floors[a]
            for b in range(len(sources)):
                cells[b] = min(floor, floors[b])
        for a, source in enumerate(sources):
            listed = slice(neighbors.indptr[source], neighbors.indptr[source + 1])
            others, cosines = neighbors.item_idx[listed], neighbors.value[listed]
            for at in range(len(others)):
                gram[a, place[others[at]]] = gram[place[others[at]], a] = cosines[at]
        for a, source in enumerate(sources):
            gram[a, a], place[source] = diagonal[source], most
        _conjugate_gradients(gram, chosen.value[start:end].copy(), weights[start:end])
    return weights


@kernel
def _conjugate_gradients(matrix: np.ndarray, residual: np.ndarray, solution: np.ndarray) -> None:
    """With the diagonal as the preconditioner. It stops where the matrix is not positive definite."""
    size, fit = len(residual), 1.0
    direction, product = np.zeros(size, np.float32), np.empty(size, np.float32)
    for _ in range(STEPS):
        last_fit, fit = fit, 0.0
        for a in range(size):
            fit += residual[a] ** 2 / matrix[a, a]
        for a in range(size):
            direction[a], product[a] = residual[a] / matrix[a, a] + fit / last_fit * direction[a], 0
        for a in range(size):
            cells, factor = matrix[a], direction[a]
            for b in range(size):
                product[b] += cells[b] * factor
        curvature = 0.0
        for a in range(size):
            curvature += direction[a] * product[a]
        if not curvature > 0:
            return
        for a in range(size):
            solution[a] += fit / curvature * direction[a]
            residual[a] -= fit / curvature * product[a]
