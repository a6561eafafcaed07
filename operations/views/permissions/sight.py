"""The facts, as far as someone who tests a request may know them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from operations.access.callers import Caller
from operations.access.matrix import ANY_TOOL, Area, Right
from operations.core import visibility
from operations.core.facts import Entry
from operations.core.store.ledger import Ledger


class Withheld(Exception):
    """Even a bare pass or fail would let a tester work a record out, one guess at a time. So nothing is read."""


class LedgerAsSeen(Ledger):
    def __init__(self, tester: Caller, tools: Iterable[str]) -> None:
        super().__init__(tester.tenant_id)
        seen = visibility.tools_with(tester, Right.VIEW, Right.APPROVE, Right.RESOLVE)
        # Every tool, since tools can share a target.
        self._sees_operations = tester.manages(Area.AUDIT) or ANY_TOOL in seen or seen.issuperset(tools)
        self._sees_records = tester.manages(Area.RECORDS)

    def records(self, kind: str, keys: Sequence[str]) -> Mapping[str, Entry]:
        if not self._sees_records:
            raise Withheld("From here on the checks read the directory, which needs the right to manage records.")
        return super().records(kind, keys)

    def load_histories(self, targets: Iterable[str]) -> None:
        self._must_see_operations()
        super().load_histories(targets)

    def load(self, targets: Iterable[str], counters: Iterable[str], now: datetime) -> None:
        self._must_see_operations()
        super().load(targets, counters, now)

    def _must_see_operations(self) -> None:
        if not self._sees_operations:
            raise Withheld("From here on the checks read other operations, which needs the right to view every tool.")
