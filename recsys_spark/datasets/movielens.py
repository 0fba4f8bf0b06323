"""Downloads of the MovieLens sets, by name."""

import logging
import re
import zipfile
from pathlib import Path

import platformdirs

from recsys_spark.errors import DataError

log = logging.getLogger(__name__)

SITE = "https://files.grouplens.org/datasets/movielens"
# The "latest" sets change now and then, so their checksums are fetched with them.
CHECKSUMS = {
    "ml-100k": "0e33842e24a9c977be4e0107933c0723",
    "ml-1m": "c4d9eecfca2ab87c1945afe126590906",
    "ml-10m": "ce571fd55effeba0271552578f2648bd",
    "ml-20m": "cd245b17a1ae2cc31bb14903e1204af3",
    "ml-25m": "6b51fb2759a8657d3bfcbfc42b592ada",
    "ml-32m": "d472be332d4daa821edc399621853b57",
    "ml-latest-small": None,
    "ml-latest": None,
}


def cache_folder() -> Path:
    return platformdirs.user_cache_path("recsys-spark") / "data"


def download(name: str) -> Path:
    """The set's zip in the cache, fetched and checked if it is not there yet."""
    path = cache_folder() / f"{name}.zip"
    if zipfile.is_zipfile(path):  # pooch moves a file into place only once its checksum is right
        return path
    path.unlink(missing_ok=True)

    import pooch
    import requests

    url = f"{SITE}/{name}.zip"
    log.info("Downloading %s. MovieLens is for research use: see the README in the zip.", url)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        checksum = CHECKSUMS[name]
        if checksum is None:
            published = requests.get(f"{url}.md5", timeout=30)
            published.raise_for_status()
            checksum = "".join(re.findall(r"\b[0-9a-f]{32}\b", published.text)[:1])
        pooch.retrieve(url, f"md5:{checksum}", path.name, path.parent, progressbar=True)
    except ValueError:
        raise DataError(f"The download of {url} does not match its checksum. Try again.") from None
    except OSError as error:
        raise DataError(
            f"Cannot download {url}: {error}\nFetch it another way, and pass the zip as --data."
        ) from None
    return path
