"""The measures written the obvious way, one pair at a time, and a check of a table against them."""

import math
from collections import defaultdict
from fractions import Fraction

import pytest


def latest(rows):
    """{item: {user: rating}} from (user, item, rating[, time]) rows."""
    by_item = defaultdict(dict)
    for user, item, rating, *_ in sorted(rows, key=lambda row: (row[3:], row[2])):
        by_item[item][user] = rating
    return dict(by_item)


def expected_scores(rows, measure, weighting="none", min_ratings=1, min_support=1, shrinkage=0, blocked=()):
    """{item: {neighbor: (score, support)}} for every pair that may be listed."""
    by_item = latest(rows)
    user_counts = defaultdict(int)
    for ratings in by_item.values():
        for user in ratings:
            user_counts[user] += 1
    values = _weighted(by_item, user_counts, weighting)
    if measure == "adjusted-cosine":
        means = {
            u: sum(Fraction(v[u]) for v in values.values() if u in v) / n for u, n in user_counts.items()
        }
        centered = {i: {u: float(Fraction(x) - means[u]) for u, x in v.items()} for i, v in values.items()}
        values = {i: {u: x if abs(x) > 1e-12 else 0 for u, x in v.items()} for i, v in centered.items()}
    kept = [item for item, ratings in by_item.items() if len(ratings) >= min_ratings]
    scores = defaultdict(dict)
    for x in kept:
        for y in kept:
            support = len(values[x].keys() & values[y].keys())
            if x == y or y in blocked or support < min_support:
                continue
            score = _score(measure, values[x], values[y], user_counts)
            score *= support / (support + shrinkage) if shrinkage else 1
            if score > 1e-9:
                scores[x][y] = score, support
    return scores


def assert_matches(table, rows, top_k, **options):
    """`table` is a list of dicts. Scores within 1e-9 of each other may come in either order."""
    expected, counts = expected_scores(rows, **options), {i: len(r) for i, r in latest(rows).items()}
    lists = defaultdict(list)
    for row in sorted(table, key=lambda row: row["rank"]):
        lists[row["item_id"]].append(row)
    assert lists.keys() == expected.keys()
    for item, listed in lists.items():
        best = sorted((score for score, _ in expected[item].values()), reverse=True)[:top_k]
        assert [row["rank"] for row in listed] == list(range(1, len(best) + 1))
        assert [row["score"] for row in listed] == pytest.approx(best, rel=1e-7, abs=1e-9)
        assert len({row["neighbor_id"] for row in listed}) == len(listed)
        for row in listed:
            assert (row["score"], row["support"]) == pytest.approx(
                expected[item][row["neighbor_id"]], abs=1e-7
            )
        order = [(-row["score"], -counts[row["neighbor_id"]], row["neighbor_id"]) for row in listed]
        assert order == sorted(order)
        last = listed[-1]["neighbor_id"]
        for other in expected[item].keys() - {row["neighbor_id"] for row in listed}:
            if expected[item][other][0] == expected[item][last][0]:
                assert (-counts[last], last) < (-counts[other], other)


def _weighted(by_item, user_counts, weighting):
    n = len(by_item)
    lengths = {item: sum(map(abs, ratings.values())) for item, ratings in by_item.items()}
    mean_length = sum(lengths.values()) / n or 1

    def weigh(item, user, rating):
        df = user_counts[user]
        if weighting == "tfidf":
            return rating * (1 + math.log((1 + n) / (1 + df)))
        if weighting == "bm25":
            idf = math.log(1 + (n - df + 0.5) / (df + 0.5))
            return idf * rating * 2.2 / (abs(rating) + 1.2 * (0.25 + 0.75 * lengths[item] / mean_length))
        return 1 if weighting == "binary" else rating

    return {item: {u: weigh(item, u, r) for u, r in ratings.items()} for item, ratings in by_item.items()}


def _score(measure, x, y, user_counts):
    shared, n_users = sorted(x.keys() & y.keys()), len(user_counts)
    n = len(shared)
    if measure in ("cosine", "adjusted-cosine"):
        norms = math.hypot(*x.values()) * math.hypot(*y.values())
        return sum(x[u] * y[u] for u in shared) / norms if norms else 0
    if measure == "pearson":
        xs, ys = ([Fraction(side[u]) for u in shared] for side in (x, y))
        dx, dy = ([value - sum(side) / n for value in side] for side in (xs, ys))
        spread = sum(d * d for d in dx) * sum(d * d for d in dy)
        return sum(a * b for a, b in zip(dx, dy, strict=True)) / math.sqrt(spread) if spread > 1e-24 else 0
    if measure == "euclidean":
        return 1 / (1 + math.hypot(*(x.get(u, 0) - y.get(u, 0) for u in x.keys() | y.keys())))
    if measure == "jaccard":
        return n / len(x.keys() | y.keys())
    if measure == "lift":
        return n * n_users / (len(x) * len(y))
    if measure == "rp3beta":
        return sum((len(x) * user_counts[u]) ** -0.8 for u in shared) / len(y) ** 0.3
    cells = [n, len(x) - n, len(y) - n, n_users - len(x) - len(y) + n]
    g2 = 2 * (_entropy([len(x), n_users - len(x)]) + _entropy([len(y), n_users - len(y)]) - _entropy(cells))
    return g2 if n * n_users > len(x) * len(y) else 0


def _entropy(counts):
    return -sum(count * math.log(count / sum(counts)) for count in counts if count)
