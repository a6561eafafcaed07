"""Writes decided changes with their events in one statement, as a compare-and-set on each operation's revision."""

from collections.abc import Iterator, Sequence
from functools import cache
from uuid import UUID

import msgspec
import psycopg
from django.db import DatabaseError

from operations.audit import events
from operations.base import sql
from operations.core import bell
from operations.core.change import Change
from operations.core.operation import Operation
from operations.lifecycle import State

_FIELDS = Operation.__struct_fields__
_CHANGING = [f'"{name}"' for name in _FIELDS[_FIELDS.index("state") :] if name != "proposal"]
_LOST_RACES = (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected)

_CURRENT = "($3::uuid IS NULL OR $3::uuid = (SELECT version FROM tenant WHERE id = new.tenant_id))"
_NEW = "json_populate_recordset(null::operation, $1::json) new"
_INSERT = f"INSERT INTO operation SELECT * FROM {_NEW} WHERE {_CURRENT} ON CONFLICT DO NOTHING RETURNING id"
_UPDATE = f"""
UPDATE operation o SET ({", ".join(_CHANGING)}) = ({", ".join(f"new.{name}" for name in _CHANGING)})
FROM {_NEW} WHERE o.id = new.id AND o.revision = new.revision - 1 AND {_CURRENT} RETURNING o.id
"""
_PROPOSALS = """, proposals AS (
    INSERT INTO proposal SELECT * FROM json_populate_recordset(null::proposal, $4::json)
    WHERE operation_id IN (SELECT id FROM written)
)"""
_COUNTERS = """, counters AS (
    INSERT INTO counter (tenant_id, key, used, ceiling)
    SELECT tenant_id, key, sum(used), max(ceiling)
    FROM json_to_recordset($5::json) AS use(id uuid, tenant_id bigint, key text, used bigint, ceiling bigint)
    WHERE id IN (SELECT id FROM written) GROUP BY tenant_id, key ORDER BY tenant_id, key
    ON CONFLICT (tenant_id, key) DO UPDATE SET used = counter.used + excluded.used, ceiling = excluded.ceiling
)"""


class Contended(Exception):
    """Something changed between reading and writing, so nothing was written. Losing is normal: decide again."""


@cache
def _statement(is_new: bool, has_proposals: bool, has_counters: bool) -> sql.Statement:
    return sql.Statement(
        f"""
    WITH written AS ({_INSERT if is_new else _UPDATE}), {events.appending("$2", "subject IN (SELECT id FROM written)")}
    {_PROPOSALS if has_proposals else ""} {_COUNTERS if has_counters else ""}
    SELECT json_agg(id) FROM written WHERE $4::text || $5::text IS NOT NULL
    """,
        writes=True,
    )


def _counter_uses(change: Change) -> Iterator[dict[str, object]]:
    """Counters follow from the shares, so no move can forget to take or return one."""
    if change.before.shares is not change.operation.shares:
        for sign, operation in ((-1, change.before), (1, change.operation)):
            for share in operation.shares:
                if not share.returned:
                    use = {"key": share.counter, "used": sign * share.amount, "ceiling": share.ceiling}
                    yield {"id": operation.id, "tenant_id": operation.tenant_id, **use}


_json = msgspec.json.encode


def write_many(changes: Sequence[Change], tenant_version: UUID | None = None) -> list[Change]:
    """Give those that were written. With a version, none is unless the tenant's configuration still has it."""
    if not (changes := [change for change in changes if not change.is_empty]):
        return []
    proposals = [proposal for change in changes for proposal in change.proposals]
    uses = [use for change in changes for use in _counter_uses(change)]
    try:
        ids = _statement(changes[0].before.revision == 0, bool(proposals), bool(uses))(
            _json([msgspec.structs.replace(change.operation, proposal=None) for change in changes]),
            _json([entry for change in changes for entry in change.events]),
            tenant_version,
            _json(proposals),
            _json(uses),
            rows=frozenset(change.operation.id for change in changes),
        )
    except DatabaseError as error:
        if isinstance(error.__cause__, _LOST_RACES):
            raise Contended from error
        raise
    done = set(msgspec.json.decode(ids or b"[]", type=list[UUID]))
    written = [change for change in changes if change.operation.id in done]
    if any(each.operation.state is State.READY and each.operation.due_at == each.now for each in written):
        bell.ring_on_commit(written[0].operation.tenant_id)
    return written


def write(change: Change, tenant_version: UUID | None = None) -> Operation:
    if not change.is_empty and not write_many([change], tenant_version):
        raise Contended
    return change.operation
