import hashlib
import threading
import zipfile
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from recsys_spark.datasets import movielens, sample
from recsys_spark.errors import DataError

FLAGS = "|".join("1" if position in (5, 14) else "0" for position in range(19))
EDITIONS = {
    "100k": {
        "u.data": b"1\t7\t4\t881250949\n",
        "u1.base": b"9\t9\t9\t9\n",
        "u.item": f'7|"Amélie": Part 1 (2001)|01-Jan-2001||http://example.org/?a,b|{FLAGS}\n'.encode(
            "latin-1"
        ),
    },
    "1m": {
        "ratings.dat": b"1::7::4::881250949\n",
        "users.dat": b"1::F::1::10::48067\n",
        "movies.dat": '7::"Amélie": Part 1 (2001)::Comedy|Romance\n'.encode("latin-1"),
    },
    "10m": {
        "ratings.dat": b"1::7::4::881250949\n",
        "tags.dat": b'1::7::"odd:: tag:::881250949\n',
        "movies.dat": '7::"Amélie": Part 1 (2001)::Comedy|Romance\n'.encode(),
    },
}


def zipped(path, edition):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in EDITIONS[edition].items():
            archive.writestr(f"ml/{name}", content)
        archive.writestr("__MACOSX/ml/._ratings.dat", b"\0")
    return path


@pytest.mark.parametrize("edition", EDITIONS)
def test_every_edition_reads_alike(read, catalog, tmp_path, edition):
    path = zipped(tmp_path / "ml.zip", edition)
    assert read(path).rows == [(1, 7, 4.0, 881250949000)]
    film = {"item_id": 7, "title": '"Amélie": Part 1 (2001)', "year": 2001, "genres": ["Comedy", "Romance"]}
    assert catalog(data=path).table.to_pylist() == [film]
    if edition == "10m":
        assert catalog(data=path).field("tags").to_pylist() == [['"odd:: tag:']]


@pytest.fixture
def site(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(movielens, "SITE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path
        server.shutdown()


def test_a_name_is_downloaded_once(read, site):
    archive = zipped(site / "ml-latest-small.zip", "1m")
    checksum = hashlib.md5(archive.read_bytes()).hexdigest()
    (site / "ml-latest-small.zip.md5").write_text(f"MD5 (ml-latest-small.zip) = {checksum}\n")
    first = read("ml-latest-small")
    archive.unlink()
    assert first.origin["data"] == "ml-latest-small"
    assert (read("ml-latest-small").origin, len(first.rows)) == (first.origin, 1)


def test_a_damaged_copy_of_a_download_is_made_again(read, site):
    archive = zipped(site / "ml-latest-small.zip", "1m")
    (site / "ml-latest-small.zip.md5").write_text(hashlib.md5(archive.read_bytes()).hexdigest())
    rows = read("ml-latest-small").rows
    for name in ("ratings.dat", "ml-latest-small.zip"):
        (file,) = movielens.cache_folder().rglob(name)
        file.write_bytes(file.read_bytes()[:5])
        assert read("ml-latest-small").rows == rows
    assert len(list(movielens.cache_folder().iterdir())) == 2


def test_a_failed_download_is_explained_and_not_kept(read, site):
    with pytest.raises(DataError, match=r"Cannot download .*404.*\n.*pass the zip"):
        read("ml-1m")
    zipped(site / "ml-1m.zip", "1m")
    with pytest.raises(DataError, match="checksum"):
        read("ml-1m")
    assert not list(movielens.cache_folder().iterdir())
    with pytest.raises(DataError, match="ml-25m"):
        read("ml-26m")


def test_the_sample_is_stable_and_has_taste(read, catalog):
    scan = read("sample")
    sample.sample_folder.cache_clear()
    again = read("sample")
    assert (again.origin, again.rows) == (scan.origin, scan.rows)
    assert scan.origin["simulated"]

    films = catalog(data="sample")
    titles = dict(zip(films.table["item_id"].to_pylist(), films.table["title"].to_pylist(), strict=True))
    fans = {user for user, item, rating, _ in scan.rows if titles[item] == "Toy Story (1995)" and rating >= 4}
    liked = Counter(titles[item] for user, item, rating, _ in scan.rows if user in fans and rating >= 4)
    assert liked.most_common(2)[1][0] == "Toy Story 2 (1999)"
    assert films.field_names == ["title", "genres", "director"]
