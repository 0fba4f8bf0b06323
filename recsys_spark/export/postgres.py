"""A table in PostgreSQL: copied into a new table, indexed and swapped in, all in one transaction."""

import logging
import time
import uuid

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from psycopg.sql import SQL, Composable, Identifier, Literal

from recsys_spark.errors import PlatformError, SettingsError
from recsys_spark.export.urls import ServerUrl
from recsys_spark.store.runs import StoredRun

log = logging.getLogger(__name__)

MARK = "Written by recsys-spark"  # the start of a table's comment. No other table is ever replaced
LONGEST_NAME = 63  # bytes; PostgreSQL cuts a longer one silently
BATCH_ROWS = 2**16
LOCK_TIMEOUT, SWAP_SECONDS = "500ms", 300
TYPES = {
    pa.bool_(): "boolean",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.string(): "text",
}

GRANTS = """
    SELECT privilege_type, nullif(grantee, 0)::regrole::text, is_grantable
    FROM pg_class, aclexplode(relacl) WHERE oid = %s AND grantee <> relowner
"""
VIEWS = """
    SELECT DISTINCT v.oid::regclass::text, array_to_string(v.reloptions, ', '), pg_get_viewdef(v.oid)
    FROM pg_depend JOIN pg_rewrite r ON r.oid = objid JOIN pg_class v ON v.oid = ev_class
    WHERE classid = 'pg_rewrite'::regclass AND refobjid = %s AND v.relkind = 'v'
"""


def export(run: StoredRun, table: str, url: ServerUrl, name: str) -> str:
    *schema, bare_name = parts = name.split(".")
    if len(parts) > 2 or not all(0 < len(part.encode()) <= LONGEST_NAME for part in parts):
        raise SettingsError(f"--name {name!r}: write table or schema.table, each of up to 63 bytes.")
    new, old = (f"recsys_spark_{uuid.uuid4().hex}" for _ in range(2))
    target, staged = Identifier(*parts), Identifier(*schema, new)
    try:
        with psycopg.connect(url.whole, client_encoding="utf8") as connection:
            connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"{MARK} {bare_name}"])
            replaced = _replaceable(connection, target)
            _copy(connection, run, table, staged)
            if replaced:
                _lock(connection, target)
                _copy_grants(connection, replaced, staged)
                views = connection.execute(VIEWS, [replaced]).fetchall()
                connection.execute(SQL("ALTER TABLE {} RENAME TO {}").format(target, Identifier(old)))
            connection.execute(SQL("ALTER TABLE {} RENAME TO {}").format(staged, Identifier(bare_name)))
            if replaced:
                for view, options, query in views:  # a view stays with the renamed table until redefined
                    with_options = f" WITH ({options})" if options else ""
                    connection.execute(f"CREATE OR REPLACE VIEW {view}{with_options} AS {query}")
                connection.execute(SQL("DROP TABLE {}").format(Identifier(*schema, old)))
    except (psycopg.Error, UnicodeError) as error:
        cause = url.redact(error).replace(old, bare_name)
        raise PlatformError(f"Cannot export to {url}, which is unchanged: {cause}") from None
    return f"the table {name} of {url}"


def _replaceable(connection: psycopg.Connection, target: Identifier) -> int | None:
    """The oid of the table that an earlier export wrote, if there is one."""
    name = target.as_string(connection)
    ((oid, comment),) = connection.execute(
        "SELECT oid, obj_description(oid, 'pg_class') FROM (SELECT to_regclass(%s)::oid AS oid) found", [name]
    )
    if oid and not (comment or "").startswith(MARK):
        raise SettingsError(
            f"The database has a {name} that no export wrote, so it is left alone. Choose another --name."
        )
    return oid


def _copy(connection: psycopg.Connection, run: StoredRun, table: str, staged: Identifier) -> None:
    schema = run.schema(table)
    columns = (SQL("{} {}").format(Identifier(field.name), _type(field.type)) for field in schema)
    connection.execute(SQL("CREATE TABLE {} ({})").format(staged, SQL(", ").join(columns)))
    # FREEZE shows the rows to a transaction whose snapshot is older than the swap. It would else see none.
    with connection.cursor().copy(SQL("COPY {} FROM STDIN (FORMAT csv, FREEZE)").format(staged)) as copy:
        for batch in run.batches(table, BATCH_ROWS):
            text, cells = pa.BufferOutputStream(), pa.table(list(map(_cells, batch.columns)), schema.names)
            pyarrow.csv.write_csv(cells, text, pyarrow.csv.WriteOptions(include_header=False))
            copy.write(memoryview(text.getvalue()))
    if schema.names[0].endswith("_id"):
        keys = SQL(", ").join(Identifier(name) for name in schema.names if name in (schema.names[0], "rank"))
        connection.execute(SQL("CREATE INDEX ON {} ({})").format(staged, keys))
    connection.execute(SQL("ANALYZE {}").format(staged))
    comment = Literal(f"{MARK}: {table} of run {run.manifest.number}. The next export replaces it.")
    connection.execute(SQL("COMMENT ON TABLE {} IS {}").format(staged, comment))


def _type(kind: pa.DataType) -> Composable:
    return _type(kind.value_type) + SQL("[]") if pa.types.is_list(kind) else SQL(TYPES[kind])


def _cells(column: pa.Array) -> pa.Array:
    """A list as PostgreSQL writes an array: {"a","b"}."""
    if not pa.types.is_list(column.type):
        return column
    escaped = pc.replace_substring_regex(column.values.cast(pa.string()), r'(["\\])', r"\\\1")
    quoted = pa.ListArray.from_arrays(column.offsets, pc.binary_join_element_wise('"', escaped, '"', ""))
    arrays = pc.binary_join_element_wise("{", pc.binary_join(quoted, ","), "}", "")
    return pc.if_else(column.is_valid(), arrays, None)


def _lock(connection: psycopg.Connection, target: Identifier) -> None:
    """In short tries: while this waits for a slow reader, every new reader waits behind it."""
    connection.execute(SQL("SET LOCAL lock_timeout = {}").format(Literal(LOCK_TIMEOUT)))
    deadline = time.monotonic() + SWAP_SECONDS
    while True:
        try:
            with connection.transaction():
                connection.execute(SQL("LOCK TABLE {}").format(target))
            return
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            if time.monotonic() > deadline:
                raise
            log.info("Waiting for a transaction that is reading the old table to end.")
            time.sleep(2)


def _copy_grants(connection: psycopg.Connection, replaced: int, staged: Identifier) -> None:
    """The server quotes the roles' names."""
    for privilege, role, is_grantable in connection.execute(GRANTS, [replaced]).fetchall():
        option = " WITH GRANT OPTION" if is_grantable else ""
        grant = f"GRANT {privilege} ON {staged.as_string(connection)} TO {role or 'PUBLIC'}{option}"
        connection.execute(grant)
