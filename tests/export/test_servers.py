import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys_spark.errors import PlatformError, RecsysError, SettingsError
from tests.export.databases import postgres_server, redis_server
from tests.store.published import items, neighbors, publish

pytestmark = [pytest.mark.slow, pytest.mark.servers]

TITLES = ['A, "quoted"\nline', "", "\\.", "é'); DROP TABLE items; --", None]
GENRES = [['a"b', "c\\,{}", "NULL"], [], ["x"], None, []]
N_ITEMS = 20_000  # several batches, and lists that lie across them
# Dies as it starts on its third batch.
KILLED = """
import itertools, os, signal, sys
from recsys_spark.cli import main
from recsys_spark.store.runs import StoredRun
whole = StoredRun.batches
def batches(run, name, size):
    yield from itertools.islice(whole(run, name, 10_000), 2)
    os.kill(os.getpid(), signal.SIGKILL)
StoredRun.batches = batches
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """In model v, every item lists v, 3 and 4."""
    folder = tmp_path_factory.mktemp("exported")
    for version in (1, 2):
        lists = neighbors(dict.fromkeys(range(N_ITEMS), (version, 3, 4)))
        publish(
            folder / str(version), {"items": items(TITLES, genres=GENRES), "neighbors": lists}, row_group=7001
        )
    return {version: folder / str(version) for version in (1, 2)}


class Postgres:
    def __init__(self, url):
        self.url = url

    def connect(self, **options):
        return pytest.importorskip("psycopg").connect(self.url, **options)

    def query(self, text):
        with self.connect() as connection:
            cursor = connection.execute(text)
            return cursor.fetchall() if cursor.description else None

    def state(self, name):
        """The first neighbors, and the number of rows."""
        ((firsts, n_rows),) = self.query(
            f"SELECT array_agg(DISTINCT neighbor_id) FILTER (WHERE rank = 1), count(*) FROM {name}"
        )
        return set(firsts), n_rows

    def left_over(self, _):
        return self.query("SELECT tablename FROM pg_tables WHERE tablename LIKE 'recsys%'")


class Redis:
    def __init__(self, url):
        self.url, self.client = url, pytest.importorskip("redis").Redis.from_url(url, decode_responses=True)

    def keys(self, name):
        version = self.client.get(f"recsys:{name}:current")
        return [f"recsys:{name}:{version}:{item}" for item in range(N_ITEMS)]

    def state(self, name):
        lists = list(map(json.loads, self.client.mget(self.keys(name))))
        return {rows[0]["neighbor_id"] for rows in lists}, sum(map(len, lists))

    def left_over(self, name):
        others = set(self.client.keys(f"recsys:{name}:*:*")) - set(self.keys(name))
        return [key for key in sorted(others)[::500] if self.client.ttl(key) == -1]


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as url:
        yield Postgres(url)


@pytest.fixture(scope="module")
def redis():
    with redis_server() as url:
        yield Redis(url)


@pytest.fixture(params=["postgres", "redis"])
def server(request):
    return request.getfixturevalue(request.param)


def test_readers_see_the_old_lists_or_the_new_also_after_a_kill(server, models, cli):
    def arguments(version):
        return ["export", "neighbors", "--to", server.url, "--name", "swapped", "--model", models[version]]

    def read():
        while not done.is_set():
            assert server.state("swapped") in [({1}, 3 * N_ITEMS), ({2}, 3 * N_ITEMS)]

    cli(*arguments(1))
    assert "60,000 rows" in cli.stderr and "s3cret" not in cli.stderr
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(read)
        try:
            assert subprocess.run([sys.executable, "-c", KILLED, *arguments(2)]).returncode == -9
            assert server.state("swapped")[0] == {1}
            for version in (2, 1, 2):
                cli(*arguments(version))
                assert server.state("swapped")[0] == {version}
        finally:
            done.set()
        reader.result()
    assert not server.left_over("swapped")


def test_any_text_arrives_unchanged(postgres, redis, models, cli):
    for server, name in ((postgres, 'public.My "items"; --'), (redis, "items")):
        cli("export", "items", "--to", server.url, "--name", name, "--model", models[1])
    expected = list(zip(TITLES, GENRES, strict=True))
    assert postgres.query('SELECT title, genres FROM "My ""items""; --" ORDER BY item_id') == expected
    rows = map(json.loads, redis.client.mget(redis.keys("items")[1:6]))
    assert [(row["title"], row["genres"]) for row in rows] == expected


def test_views_grants_and_old_snapshots_outlive_the_swap(postgres, models, cli):
    cli("export", "neighbors", "--to", postgres.url, "--model", models[1])
    postgres.query("""
        CREATE ROLE "Mail Job"; GRANT SELECT ON neighbors TO "Mail Job";
        CREATE VIEW firsts WITH (security_barrier) AS SELECT * FROM neighbors WHERE rank % 9 = 1
    """)
    with postgres.connect() as early:
        early.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        cli("export", "neighbors", "--to", postgres.url, "--model", models[2])
        assert early.execute("SELECT count(*) FROM neighbors").fetchone() == (3 * N_ITEMS,)
    assert postgres.state("firsts") == ({2}, N_ITEMS)
    assert postgres.query("SELECT reloptions FROM pg_class WHERE relname = 'firsts'") == [
        (["security_barrier=true"],)
    ]
    assert postgres.query("SELECT has_table_privilege('Mail Job', 'neighbors', 'SELECT')") == [(True,)]
    ((index,),) = postgres.query("SELECT indexdef FROM pg_indexes WHERE tablename = 'neighbors'")
    assert index.endswith("(item_id, rank)")


def test_the_shops_own_table_is_never_replaced(postgres, models, cli):
    postgres.query("CREATE TABLE items AS SELECT 7 AS price")
    with pytest.raises(SettingsError, match="no export wrote"):
        cli("export", "items", "--to", postgres.url, "--model", models[1])
    assert postgres.query("SELECT * FROM items") == [(7,)]


def test_a_full_redis_keeps_the_old_lists_and_is_not_left_full(redis, models, cli):
    arguments = ["export", "neighbors", "--to", redis.url, "--name", "full", "--model"]
    cli(*arguments, models[1])
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 2**20)
    try:
        with pytest.raises(PlatformError, match="memory"):
            cli(*arguments, models[2])
    finally:
        redis.client.config_set("maxmemory", 0)
    assert redis.state("full")[0] == {1} and not redis.left_over("full")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("%2F", "X"),
        lambda url: url.replace("%2F", "/"),
        lambda url: url.replace("%40", "@"),
        lambda url: url.replace("%2F", "%zz"),
        lambda url: url.replace("://", "+driver://"),
        lambda url: f"{url}?password=s3cret&nonsense=1",
        lambda url: "host=127.0.0.1 password=s3cret",
    ],
)
def test_no_error_shows_the_password(server, models, cli, spoil):
    with pytest.raises(RecsysError) as raised:
        cli("export", "neighbors", "--to", spoil(server.url), "--name", "refused", "--model", models[1])
    assert "s3cret" not in str(raised.value) and "p@ss" not in str(raised.value)
    assert raised.value.__cause__ is None
