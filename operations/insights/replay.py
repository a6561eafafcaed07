"""Runs contracts over past proposals, with the facts as they were then. It sends nothing and changes nothing."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from uuid import UUID

from operations.base import clock
from operations.catalog.configuration import Configuration
from operations.catalog.contracts import Contract
from operations.core.change import Change
from operations.core.store import portions, reads
from operations.insights import comparing, past
from operations.insights.candidates import Candidate
from operations.insights.report import Finding, Report
from operations.lifecycle import WAITING
from operations.models import OperationRow

__all__ = ["Report", "replay"]

Progress = Callable[[int, int], None]
_Compared = tuple[int, list[tuple[Finding, UUID]]]
_WORTH_FORKING = 2000
_inherited: list[Candidate] = []


def replay(
    configuration: Configuration,
    contracts: Mapping[str, Contract | None],
    *,
    most: int | None = None,
    progress: Progress | None = None,
    processes: int = 1,
) -> Report:
    """Try `contracts` in place of the tenant's; None retires a tool.

    `most` keeps to the newest operations. `progress` is told how many are done, and of how many. More than one of
    `processes` forks, which is for the command line alone.
    """
    candidate = Candidate(configuration, contracts)
    rows = OperationRow.objects.filter(tenant_id=configuration.tenant_id, tool__in=list(contracts)).order_by("-id")
    known = (rows if most is None else rows[: most + 1]).count()
    total = known if most is None else min(known, most)
    waiting = sorted(
        (each for state in WAITING for each in rows.filter(state=state).values_list("id", flat=True)[:most]),
        reverse=True,
    )[:most]

    report, tell = Report(is_partial=known > total), progress or (lambda done, of: None)
    batches = past.batches(configuration.tenant_id, contracts.keys(), total)
    for size, found in _compare_all(candidate, batches, processes if total > _WORTH_FORKING else 1):
        report.replayed += size
        for finding, operation_id in found:
            report.add(finding, operation_id)
        tell(report.replayed, total + len(waiting))
    done = total
    for portion in portions.of(waiting):
        _try_waiting(candidate.configuration, portion, report)
        tell(done := done + len(portion), total + len(waiting))
    return report


def _compare(candidate: Candidate, size: int, text: str) -> _Compared:
    return size, [(finding, each.id) for each in past.decode(text) if (finding := comparing.with_past(candidate, each))]


def _compare_in_child(size: int, text: str) -> _Compared:
    return _compare(_inherited[0], size, text)


def _end_with_parent() -> None:
    """Or a child of a killed command would wait for work for ever, with the command's connections and locks."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _compare_all(candidate: Candidate, batches: Iterable[tuple[int, str]], processes: int) -> Iterator[_Compared]:
    if processes == 1:
        yield from (_compare(candidate, *batch) for batch in batches)
        return
    # Compiled expressions cannot be pickled, so the children inherit them. They never use the database.
    _inherited[:] = [candidate]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _end_with_parent) as pool:
        running: deque[Future[_Compared]] = deque()
        for batch in batches:
            running.append(pool.submit(_compare_in_child, *batch))
            if len(running) > 2 * processes:
                yield running.popleft().result()
        yield from (each.result() for each in running)


def _try_waiting(candidate: Configuration, ids: list[UUID], report: Report) -> None:
    situation, now = reads.situation(candidate.tenant_id, ids), clock.now()
    situation.configuration = candidate
    situation.ledger.load_histories(each.target for each in situation.operations)
    for operation in situation.operations:
        if operation.state in WAITING and (finding := comparing.with_waiting(Change(operation, now), situation)):
            report.add(finding, operation.id)
