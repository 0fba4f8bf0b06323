import pyarrow as pa
import pytest
from scipy.sparse import csr_array

from recsys_spark.matrix.item_weights import ItemWeights
from recsys_spark.similarity.sequels import direct_sequels


def sequel_of_the_first(*films, counts=None):
    """The other films are its neighbors by content, best first."""
    items = pa.table({"title": films, "year": [int(film[-5:-1]) for film in films]})
    items = items.append_column("rating_count", pa.array(counts or [100] * len(films)))
    neighbors = csr_array([[0, *range(len(films) - 1, 0, -1)]], dtype="f4")
    neighbors.resize(len(films), len(films))
    sequel = direct_sequels(items, ItemWeights.pruned(neighbors))[0]
    return films[sequel] if sequel >= 0 else None


@pytest.mark.parametrize(
    ("film", "others", "sequel"),
    [
        ("Jaws (1975)", ["Jaws 3-D (1983)", "Orca (1977)"], "Jaws 2 (1978)"),
        ("Rocky II (1979)", ["Rocky (1976)", "Rocky IV (1985)"], "Rocky III (1982)"),
        ("Matrix, The (1999)", ["Dark City (1998)"], "Matrix Reloaded, The (2003)"),
    ],
)
def test_the_sequel_is_the_next_in_time(film, others, sequel):
    assert sequel_of_the_first(film, *others, sequel) == sequel


def test_a_little_known_longer_title_is_no_sequel():
    films = "Alien (1979)", "Alien Contamination (1980)", "Alien: Resurrection (1997)"
    assert sequel_of_the_first(*films, counts=[146, 1, 45]) == films[2]


def test_a_remake_or_a_distant_longer_title_is_no_sequel():
    others = ["Heat, The (2013)", "Ronin (1998)", "Casino (1995)", "Heat Wave (2011)"]
    assert sequel_of_the_first("Heat (1995)", *others) is None
