"""The state that format 1 encoded in the names and keys of `run_blobs`, and in the wording of reports."""

import json

from babyagi.journal.database import Database
from babyagi.text import to_json

_SOURCE_PREFIX = "sources "  # Then the scope, a space and a sequence number. The blob is [topic, record].
_OUTPUT_PREFIX = "made /"  # Then the file name. The key is the content hash, "unsaved-HASH" or "gone".
_USER_OWNED_PREFIX = "made over the user's /"
_ORDER_PREFIX = "order/"  # Then "DIGEST/CLIENT_ORDER_ID". The key is "confirmed" or "in doubt".
_ORDER_CALL_PREFIX = "order call/"  # Then the call key. The key is the client order id.
_PREFIXES = (_SOURCE_PREFIX, _OUTPUT_PREFIX, _USER_OWNED_PREFIX, _ORDER_PREFIX, _ORDER_CALL_PREFIX)
_NO_SOURCES_MESSAGE = "**No source could be found or read, so nothing below is backed by one.**\n\n"
_NO_FINDINGS_PREFIXES = ("Nothing new was found since", "There are no results yet.")


def has_report_findings(body: str) -> bool:
    """Return `ReportWritten.has_findings` for a report that was stored without that field."""
    return not body.removeprefix(_NO_SOURCES_MESSAGE).startswith(_NO_FINDINGS_PREFIXES)


def move_named_blobs_to_tables(database: Database) -> None:
    for (run_id,) in database.query("SELECT DISTINCT run FROM run_blobs"):
        _move_source_records(database, run_id)
        _move_output_files(database, run_id)
        for name, state in _select_keys(database, run_id, _ORDER_PREFIX).items():
            order_digest, _, client_order_id = name.partition("/")
            values = (run_id, client_order_id, order_digest, int(state == "confirmed"))
            database.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", *values)
        for call_key, client_order_id in _select_keys(database, run_id, _ORDER_CALL_PREFIX).items():
            database.execute("INSERT INTO order_calls VALUES (?, ?, ?)", run_id, call_key, client_order_id)
    for prefix in _PREFIXES:
        database.execute("DELETE FROM run_blobs WHERE substr(name, 1, ?) = ?", len(prefix), prefix)
    database.execute(
        """DELETE FROM blobs WHERE NOT EXISTS (SELECT 1 FROM run_blobs WHERE run_blobs.key = blobs.key)
           AND NOT EXISTS (SELECT 1 FROM output_files WHERE content_hash = blobs.key AND persisted = 1)"""
    )


def _select_keys(database: Database, run_id: str, prefix: str) -> dict[str, str]:
    """Return the keys of the run's blobs whose names start with `prefix`, by the rest of the name."""
    sql = "SELECT name, key FROM run_blobs WHERE run = ? AND substr(name, 1, ?) = ?"
    return {name.removeprefix(prefix): key for name, key in database.query(sql, run_id, len(prefix), prefix)}


def _move_source_records(database: Database, run_id: str) -> None:
    sql = "SELECT name, data FROM run_blobs JOIN blobs USING (key) WHERE run = ? AND substr(name, 1, ?) = ?"
    for name, data in database.query(sql, run_id, len(_SOURCE_PREFIX), _SOURCE_PREFIX):
        scope, _, sequence_number = name.removeprefix(_SOURCE_PREFIX).rpartition(" ")
        topic, record = json.loads(bytes(data))
        values = (run_id, scope, int(sequence_number), topic, to_json(record))
        database.execute("INSERT INTO source_records VALUES (?, ?, ?, ?, ?)", *values)


def _move_output_files(database: Database, run_id: str) -> None:
    user_owned_names = _select_keys(database, run_id, _USER_OWNED_PREFIX)
    for name, key in _select_keys(database, run_id, _OUTPUT_PREFIX).items():
        content_hash = None if key == "gone" else key.removeprefix("unsaved-")
        values = (run_id, name, content_hash, int(key == content_hash), int(name in user_owned_names))
        database.execute("INSERT INTO output_files VALUES (?, ?, ?, ?, ?)", *values)
