"""Finds operations by what people remember of them."""

from contextlib import suppress
from uuid import UUID

from django.db import connection
from django.db.models import BooleanField, Q, QuerySet
from django.db.models.expressions import RawSQL

from operations.core import words
from operations.models import WORDS_AS_VECTOR, OperationRow

_NEAR, _FURTHER = 1200, 12
_HAS_WORDS = """
(SELECT words LIKE ALL(%s) FROM proposal WHERE operation_id = "operation"."id" AND version = "operation"."version")
"""
_INDEXED = f"""
"operation"."id" = ANY(ARRAY(
    SELECT * FROM (SELECT operation_id FROM proposal WHERE {WORDS_AS_VECTOR} @@ %s::tsquery OFFSET 0) candidates
    ORDER BY 1 DESC LIMIT %s
))
"""


def first(rows: QuerySet[OperationRow], text: str, most: int) -> list[UUID]:
    """The ids of the first of these ordered rows, all of one tenant, that match `text`.

    That is an id, a key, a receipt, or words of the summary, recipient, people and arguments. The last may be partial.
    """
    ids = rows.values_list("id", flat=True)
    if not (text := text.strip()):
        return list(ids[:most])
    if (tenant_id := rows.values_list("tenant_id", flat=True).first()) is None:
        return []
    matches = _by_words(rows, words.of(tenant_id, text), most)
    if exact := _named_exactly(tenant_id, text):
        return list(ids.filter(id__in=[*exact, *matches])[:most])
    return matches


def _named_exactly(tenant_id: int, text: str) -> list[UUID]:
    named = Q(tenant_id=tenant_id, key=text) | Q(tenant_id=tenant_id, receipt=text)
    with suppress(ValueError):
        named |= Q(id=UUID(text))
    return list(OperationRow.objects.filter(named).values_list("id", flat=True)[:_NEAR])


def _by_words(rows: QuerySet[OperationRow], wanted: list[str], most: int) -> list[UUID]:
    """A common word fills a page from the first rows, where the index would give a million. A rare one needs it."""
    if not wanted:
        return []
    has_words = RawSQL(_HAS_WORDS, [[*(f"% {word} %" for word in wanted[:-1]), f"% {wanted[-1]}%"]], BooleanField())
    found = _among_first(rows, has_words, _NEAR, most)
    if len(found) < most <= len(found) * _FURTHER:
        found = _among_first(rows, has_words, _NEAR * _FURTHER, most)
    if len(found) == most:
        return found
    # Most searches want the newest, and these can be picked before their operations are read.
    for newest in (most * _FURTHER, None) if rows.query.order_by == ("-id",) else (None,):
        indexed = RawSQL(_INDEXED, [" & ".join(wanted) + ":*", newest], BooleanField())
        if len(found := list(rows.filter(indexed).filter(has_words).values_list("id", flat=True)[:most])) == most:
            break
    return found


def _among_first(rows: QuerySet[OperationRow], matches: RawSQL, tried: int, most: int) -> list[UUID]:
    near, parameters = rows.annotate(matches=matches).values("id", "matches")[:tried].query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id FROM ({near}) near WHERE matches LIMIT %s", [*parameters, most])
        return [row[0] for row in cursor]
