"""Fitting any of the recommenders to packed ratings."""

from __future__ import annotations

import logging
from dataclasses import asdict, fields, replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_spark.engine.exchange import Blocks
from recsys_spark.errors import SettingsError
from recsys_spark.evaluation import validation
from recsys_spark.evaluation.holdout import collect_sample
from recsys_spark.evaluation.tables import NeighborTables
from recsys_spark.matrix.compact import Compact, concatenate
from recsys_spark.matrix.packed import PackedRatings
from recsys_spark.matrix.slices import UserSlice
from recsys_spark.recommend import user_knn
from recsys_spark.recommend.als import Als
from recsys_spark.recommend.als_training import fit_item_factors
from recsys_spark.recommend.blend import Mix, blend_links
from recsys_spark.recommend.head import Head, count_follows, head_size
from recsys_spark.recommend.histories import Histories
from recsys_spark.recommend.links import Links
from recsys_spark.recommend.recommender import ItemLinks, Recommender
from recsys_spark.recommend.taste import DEFAULT_HALF_LIFE, Scale, Taste
from recsys_spark.settings.recommend import RecommendSettings
from recsys_spark.similarity.gram import gram_matrix

log = logging.getLogger(__name__)


class Fitter:
    """Keeps the passes over the ratings that several fits can share."""

    def __init__(self, packed: PackedRatings, n_items: int) -> None:
        """`n_items` includes the catalog's unrated items."""
        self.packed, self.n_items = packed, n_items
        self.counts = np.pad(packed.item_counts, (0, n_items - len(packed.items)))
        self.rating_sums = self.counts * np.pad(packed.items["mean_rating"], (0, n_items - len(packed.items)))
        self.scale = Scale.infer(*packed.rating_range, self.rating_sums.sum() / packed.n_ratings)
        self._heads: dict[tuple[int, int], tuple[Head, UserSlice]] = {}

    def fit(self, algorithm: str, settings: RecommendSettings, tables: NeighborTables) -> Recommender:
        taste = Taste(self.scale, DEFAULT_HALF_LIFE if settings.half_life is None else settings.half_life)
        match algorithm:
            case "popular":
                return ItemLinks(taste, Links.none(self.n_items))
            case "item-knn":
                return ItemLinks(taste, tables.by_ratings)
            case "user-knn":
                return self._user_knn(taste, tables)
            case "als":
                factors = fit_item_factors(self.packed, self.n_items, taste.liking, settings, implicit=True)
                return Als(taste, factors, settings.als_l2, settings.als_confidence)
        mix, (head, _) = self.mix(algorithm, settings), self._head(settings)
        priors = mix.priors(self.counts, self.rating_sums, head.size, self.scale)
        by_content = tables.by_content if algorithm == "blend" else None
        links = blend_links(mix, head, priors, self.counts, tables.by_ratings, by_content)
        return ItemLinks(Taste(self.scale, mix.half_life), links, asdict(mix))

    def mix(self, algorithm: str, settings: RecommendSettings) -> Mix:
        """The settings that were given, and for the rest those that do best on a validation split."""
        given = settings.model_dump(include={field.name for field in fields(Mix)}, exclude_none=True)
        if algorithm == "ease":
            given |= dict.fromkeys(("follow_weight", "knn_weight", "popularity_bias", "quality_bias"), 0)
        usual = replace(Mix.usual(self.packed.n_users), **given)
        mix = validation.choose_mix(usual, given, *self._head(settings), self.scale, settings.seed)
        if len(given) < len(fields(Mix)):
            chosen = ", ".join(
                f"{name} {value:g}" for name, value in asdict(mix).items() if name not in given
            )
            log.info("Settings of the %s recommender: %s", algorithm, chosen.replace("_", "-"))
        return mix

    def _head(self, settings: RecommendSettings) -> tuple[Head, UserSlice]:
        """The sums over the most rated items, and a sample of users to validate on."""
        packed, seed = self.packed, settings.seed
        size = head_size(packed.item_counts, settings.ease_items)
        if (size, seed) not in self._heads:
            follows = _sum_follows(packed, size) if packed.has_times else None
            share = min(
                validation.SAMPLED_USERS / packed.n_users, validation.SAMPLED_RATINGS / packed.n_ratings
            )
            head = Head(gram_matrix(packed, size), follows, self.rating_sums[:size])
            self._heads[size, seed] = head, collect_sample(packed, share, seed)
        return self._heads[size, seed]

    def _user_knn(self, taste: Taste, tables: NeighborTables) -> user_knn.UserKnn:
        if self.packed.n_users > user_knn.MOST_USERS:
            raise SettingsError(
                f"user-knn takes up to {user_knn.MOST_USERS:,} users, and there are {self.packed.n_users:,}. "
                "item-knn and blend have no such limit."
            )
        user_ids, neighbors = tables.by_user
        n_bytes = 8 * min(self.packed.n_ratings, user_knn.FAVORITES * self.packed.n_users)
        shares = self.packed.collect("Finding favorites", partial(_favorites, taste), n_bytes)
        ids, favorites = zip(*shares, strict=True)
        rows = pc.index_in(user_ids, pa.concat_arrays(ids)).to_numpy()
        return user_knn.UserKnn(taste, user_ids, neighbors, Links.stacked(favorites).take(rows))


def _sum_follows(packed: PackedRatings, size: int) -> np.ndarray:
    """Matrices are cut into as many bands of rows as there are slices, so a task receives one's worth."""
    n_bands = min(len(packed.first_users), size)

    def count(_: int, users: UserSlice) -> Blocks:
        bands = np.array_split(count_follows(Histories.of(users), size), n_bands)
        return enumerate(Compact.of(band.ravel()) for band in bands)

    def add(index: int, bands: Blocks) -> Blocks:
        yield index, Compact.of(reduce(np.add, (band.expand().astype(np.int64) for _, band in bands)))

    counts = packed.run("Counting what comes next", count)
    sums = packed.exchange.run("Adding up counts", counts.shuffled([[band] for band in range(n_bands)]), add)
    follows = concatenate(list(sums.collect(n_bytes=4 * size**2)))
    counts.release()
    sums.release()
    return follows.reshape(size, size).astype(np.float64)


def _favorites(taste: Taste, users: UserSlice) -> tuple[pa.Array, Links]:
    return users.user_ids, user_knn.favorites_of(Histories.of(users), taste)
