"""How much each field of a catalog says about two items, learned from the ratings.

Each field has its own cosine. A pair's likeness is a weighted sum of those cosines, alone and multiplied by
the closeness of the years and by the cosine of the titles. The products matter: a shared title word means
little, unless the genres match too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array

from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.sample import collect_sample
from recsys_spark.similarity.kernels.csr import CsrMatrix
from recsys_spark.similarity.kernels.listed_pairs import pair_sums

HALF_CLOSE_YEARS = 4

# The title of a work with a year is a name, not a description. One shared word then counts only this much,
# unless it is all of one title and begins the other, as in "Jaws" and "Jaws 2".
ONE_WORD_SHARE = 0.15

# The weights alone, times the year and times the title, for a catalog without ratings.
USUAL_FIELD, USUAL_TITLE, USUAL_YEAR = (1, 0.4, 1), (0.1, 0.1, 0.2), (0.1, 0, 0)
USUAL_SHARE = 0.1  # of those is added to the learned weights, in units of log lift
SERIES_WEIGHT = 0.8  # for nearly the same title and a matching field; ratings hold too few such pairs
POPULARITY_WEIGHT = 0.55  # of equally alike items, people want the one that is better known

# The year and popularity stand in for ratings. Once an item has its own, a neighbor that matches it in no
# other field loses up to this share of its score, and half of that at RATED_ENOUGH ratings.
MISMATCH_PENALTY, RATED_ENOUGH = 0.7, 5

MOST_ITEMS, FEWEST_RATINGS = 1000, 10  # the items that the weights are fitted on
MOST_RATINGS = 1_000_000  # past that, a sample of the users
RIDGE = 10


@dataclass(frozen=True)
class FieldModel:
    vectors: list[CsrMatrix]  # for each field: items by terms, with rows of length 1
    title: int | None  # a position in `vectors`
    first_words: np.ndarray  # a number for the first term of each title
    years: np.ndarray  # NaN where unknown
    weights: np.ndarray  # [each field and then the year, 3], adding up to 1
    counts: np.ndarray  # of ratings

    @staticmethod
    def usual(
        vectors: list[CsrMatrix], title: int | None, first_words: np.ndarray, years: np.ndarray
    ) -> FieldModel:
        fields = [USUAL_TITLE if field == title else USUAL_FIELD for field in range(len(vectors))]
        model = FieldModel(vectors, title, first_words, years, np.empty(0), np.zeros(len(years), np.float32))
        return model._with_weights(np.array([*fields, USUAL_YEAR]))

    @cached_property
    def popularity(self) -> np.ndarray:
        """From 0 to POPULARITY_WEIGHT."""
        return np.log1p(self.counts) * np.float32(POPULARITY_WEIGHT / np.log1p(max(self.counts.max(), 100)))

    def fitted(self, packed: PackedRatings) -> FieldModel:
        """A non-negative ridge regression of the log lift of well-rated pairs on their features."""
        counts = np.pad(packed.item_counts, (0, len(self.years) - len(packed.items)))
        model = replace(self, counts=counts.astype(np.float32))
        n_items = min(int(np.count_nonzero(counts >= FEWEST_RATINGS)), MOST_ITEMS)
        if n_items < 2:
            return model
        xs, ys = np.triu_indices(n_items, 1)
        cosines, _ = self._cosines(xs, ys)
        features = (cosines[:, None] * self._factors(cosines)).reshape(-1, len(xs))
        features -= features.mean(axis=1, keepdims=True)
        root = cholesky((features @ features.T).astype(np.float64) + RIDGE * np.eye(len(features)))
        moments = features @ _log_lifts(packed, n_items)[xs, ys]
        learned, _ = nnls(root, solve_triangular(root, moments, trans="T"))
        return model._with_weights(learned.reshape(-1, 3) + USUAL_SHARE * self.weights)

    def scores(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How good a neighbor of x each y is, from 0 to 1, and the terms they share. With none, it is 0."""
        cosines, support = self._cosines(xs, ys)
        penalty = MISMATCH_PENALTY * self.counts[xs] / (self.counts[xs] + RATED_ENOUGH)
        kept = 1 - penalty * (1 - np.sqrt(self._best_field(cosines)))
        total = kept * (self._weighted(cosines) + self.popularity[ys]) + self._series(cosines)
        highest = 1 + self.popularity.max() + (0 if self.title is None else SERIES_WEIGHT)
        return np.where(support > 0, np.minimum(total / highest, 1), 0).astype(np.float64), support

    def importances(self) -> np.ndarray:
        """For each field and then the year: the likeness that is lost if it alone does not match."""
        n_fields = len(self.weights)
        matches = np.full((n_fields, n_fields + 1), 0.7, np.float32)
        np.fill_diagonal(matches, 0)
        likeness = self._weighted(matches) + self._series(matches)
        return likeness[-1] - likeness[:-1]

    def _with_weights(self, weights: np.ndarray) -> FieldModel:
        """Without the weights of a year or a title that the catalog lacks."""
        has_years = not np.isnan(self.years).all()
        weights = weights * [1, has_years, self.title is not None]
        weights[-1] *= has_years
        return replace(self, weights=(weights / weights.sum()).astype(np.float32))

    def _cosines(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each field and one for the closeness of the years, and the shared terms."""
        supports, cosines = zip(*(pair_sums(field, xs, ys) for field in self.vectors), strict=True)
        closeness = np.nan_to_num(1 / (1 + np.abs(self.years[xs] - self.years[ys]) / HALF_CLOSE_YEARS))
        rows = np.array([*cosines, closeness], np.float32)
        if self.title is not None:
            is_one_word = np.diff(self.vectors[self.title].indptr) == 1
            continues = (self.first_words[xs] == self.first_words[ys]) & (is_one_word[xs] | is_one_word[ys])
            rows[self.title, (supports[self.title] == 1) & (closeness > 0) & ~continues] *= ONE_WORD_SHARE
        return rows, np.sum(supports, axis=0)

    def _factors(self, cosines: np.ndarray) -> np.ndarray:
        ones = np.ones_like(cosines[0])
        return np.array([ones, cosines[-1], 0 * ones if self.title is None else cosines[self.title]])

    def _weighted(self, cosines: np.ndarray) -> np.ndarray:
        alone, by_year, by_title = (np.sum(column[:, None] * cosines, axis=0) for column in self.weights.T)
        _, closeness, title = self._factors(cosines)
        return alone + by_year * closeness + by_title * title

    def _best_field(self, cosines: np.ndarray) -> np.ndarray:
        """Other than the title and the year."""
        return cosines[[field for field in range(len(self.vectors)) if field != self.title]].max(axis=0)

    def _series(self, cosines: np.ndarray) -> np.ndarray:
        title = self._factors(cosines)[2]
        return SERIES_WEIGHT * title * np.sqrt(title) * self._best_field(cosines) ** 2


def _log_lifts(packed: PackedRatings, n_items: int) -> np.ndarray:
    """For pairs of the first items: how many more users they share than chance would give."""
    users = collect_sample(packed, MOST_RATINGS / packed.n_ratings)
    n_users = max(len(users.counts), 1)
    users = users.where((users.item_idx < n_items) & ((users.rating > 0) | packed.scale.explicit))
    ones = np.ones(len(users.item_idx), np.float32)
    rated = csr_array((ones, users.item_idx, users.indptr), (len(users.counts), n_items))
    shared = (rated.T @ rated).toarray()
    return np.log((shared + 1) / (np.outer(shared.diagonal(), shared.diagonal()) / n_users + 1))
