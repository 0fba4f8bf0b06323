"""The one scorer, behind the batch job, the evaluator, the command line and the service.

It is plain Python over arrays. Numba compiles it for a batch; for one user it runs as it stands,
which is over before Numba could be imported. Both ways do the same float64 arithmetic in the same
order, so their lists are identical.
"""

import heapq
from typing import NamedTuple

import numpy as np

from recsys_spark.recommend.links import Links

DISLIKE_REACH = 100  # a dislike pushes down only the items most like it


class Votes(NamedTuple):
    """A row for each user: the rows of the links that speak for the user, and how loudly."""

    indptr: np.ndarray
    source: np.ndarray
    weight: np.ndarray


class Candidates(NamedTuple):
    allowed: np.ndarray  # bool[n_items]
    by_popularity: np.ndarray  # the allowed items
    seen_indptr: np.ndarray
    seen: np.ndarray


class Tally(NamedTuple):
    """Scratch space, cleared after each user."""

    total: np.ndarray  # float64[n_items]
    barred: np.ndarray  # bool[n_items]: seen by this user, or offered already
    rank_of: np.ndarray  # int32[n_items]: for an item on the list, its rank
    touched: np.ndarray  # uint32, with room for all of one user's links


class Ranking(NamedTuple):
    """n slots for each user. Where the catalog ran out, the score is -inf."""

    item: np.ndarray
    score: np.ndarray
    vote: np.ndarray  # the vote that added most to a positive score; otherwise left as it was


def rank_users(
    votes: Votes, links: Links, candidates: Candidates, n: int, tally: Tally, out: Ranking
) -> None:
    """Fill `out` with each user's best n items: by score, then the more popular. Unlinked items score 0."""
    total, barred, rank_of, touched = tally
    for user in range(len(votes.indptr) - 1):
        seen = candidates.seen[candidates.seen_indptr[user] : candidates.seen_indptr[user + 1]]
        for item in seen:
            barred[item] = True
        n_touched = add_votes(votes, user, links, tally)
        best, first, n_positive = pick(candidates, n, tally, n_touched), user * n, 0
        for rank in range(n, 0, -1):
            score, negated = heapq.heappop(best)
            out.item[first + rank - 1], out.score[first + rank - 1] = -negated, score
            if score > 0:
                rank_of[-negated], n_positive = rank, n_positive + 1
        if n_positive:
            explain(votes, user, links, rank_of, out.vote[first : first + n_positive])

        for item in out.item[first : first + n_positive]:
            rank_of[item] = 0
        for item in seen:
            barred[item] = False
        for linked in touched[:n_touched]:
            total[linked], barred[linked] = 0.0, False


def add_votes(votes: Votes, user: int, links: Links, tally: Tally) -> int:
    """Add up the user's scores. Returns how many items were noted in `touched`; one may be there twice."""
    total, touched, n_touched = tally.total, tally.touched, 0
    indptr, targets, strengths = links
    for vote in range(votes.indptr[user], votes.indptr[user + 1]):
        weight, start, stop = votes.weight[vote], indptr[votes.source[vote]], indptr[votes.source[vote] + 1]
        if weight < 0:
            stop = min(stop, start + DISLIKE_REACH)
            while stop > start and strengths[stop - 1] < 0:  # two negatives would make a recommendation
                stop -= 1
        for link in range(start, stop):
            item = targets[link]
            before = total[item]
            total[item] = before + weight * strengths[link]
            touched[n_touched] = item
            n_touched += before == 0  # a branch here would often be mispredicted
    return n_touched


def pick(candidates: Candidates, n: int, tally: Tally, n_touched: int) -> list[tuple[float, int]]:
    """A heap of the best (score, -item), worst on top."""
    total, barred = tally.total, tally.barred
    best, worst = [(-np.inf, 0) for _ in range(n)], -np.inf
    for item in tally.touched[:n_touched]:
        if total[item] >= worst and candidates.allowed[item] and not barred[item]:
            heapq.heappushpop(best, (total[item], 0 - item))  # -item would wrap, being unsigned
            barred[item], worst = True, best[0][0]
    for popular in candidates.by_popularity:
        if best[0] > (0.0, -popular):
            break
        if total[popular] == 0 and not barred[popular]:
            heapq.heappushpop(best, (0.0, -popular))
    return best


def explain(votes: Votes, user: int, links: Links, rank_of: np.ndarray, causes: np.ndarray) -> None:
    """Fill `causes` with the vote that added most to each listed item."""
    indptr, targets, strengths = links
    gains, weakest = [0.0] * len(causes), 0.0
    for vote in range(votes.indptr[user], votes.indptr[user + 1]):
        weight, source = votes.weight[vote], votes.source[vote]
        for link in range(indptr[source], indptr[source + 1]):
            gain, rank = weight * strengths[link], rank_of[targets[link]]
            if weight < 0 or gain <= weakest:  # the rest of the row is weaker still
                break
            if rank and gain > gains[rank - 1]:
                gains[rank - 1], causes[rank - 1] = gain, vote
                weakest = min(gains)
