"""The answer of `/api/model`: what the model holds, and what a client can ask of it."""

import hashlib

from recsys_spark.algorithms.trends import COMMON_REPEATS
from recsys_spark.lookup.model import Model
from recsys_spark.serving.schemas import Overview


def overview(model: Model) -> Overview:
    manifest = model.run.manifest
    source = manifest.origin.get("ratings") or manifest.origin.get("catalog") or {}
    scale = model.personal.scale if model.personal.algorithms else None
    trends = model.personal.trends if scale else None
    has_imdb_ids = "imdb_id" in model.items.column_names and model.items["imdb_id"].null_count < len(
        model.items
    )
    return Overview.model_validate(
        {
            "run": manifest.number,
            "published_at": manifest.published_at,
            "simulated": model.simulated,
            # Hashed, so that the server's paths stay private.
            "data_set": hashlib.sha256(str(source.get("data")).encode()).hexdigest()[:12],
            "films": model.simulated or has_imdb_ids or "Drama" in model.index.genres,
            "n_items": len(model.items),
            "n_users": manifest.figures.get("n_users"),
            "n_ratings": manifest.figures.get("n_ratings"),
            "genres": list(model.index.genres),
            "neighbors": {by: table.measure for by, table in model.neighbor_tables.items()},
            "default_by": next(iter(model.neighbor_tables), None),
            "personal": scale is not None,
            "scale": (scale.low, scale.high) if scale and scale.explicit else None,
            "trending_days": trends and trends.half_life_days,
            "repeats": trends is not None and trends.share_repeated >= COMMON_REPEATS,
        }
    )
