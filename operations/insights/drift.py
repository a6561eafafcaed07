"""Notices when one reason for denial becomes more common than chance can explain. It is pure.

A tool's proposals are taken in blocks. After each block, for each reason, Fisher's exact test compares each of several
recent windows with all that came before it. Every test is paid for from one budget for the tenant, which accrues with
time. So on steady traffic, of any volume, false alarms are expected at most `FALSE_ALARMS_A_MONTH` times a month.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

FALSE_ALARMS_A_MONTH = 0.5
MONTH = timedelta(days=30)
BLOCK = 20
WINDOWS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
SMALLEST_BASELINE = 50
# At a high volume a trifling rise is beyond chance too.
SMALLEST_RATIO = 1.5
_BASELINE_KEPT = 20_000
_NEVER_SEEN = ""


class Count(NamedTuple):
    proposals: int
    denied: int

    @property
    def rate(self) -> float:
        return self.denied / self.proposals


class Rise(NamedTuple):
    chance: float
    code: str
    blocks: int
    recent: Count
    before: Count


class History(msgspec.Struct):
    # For each reason, the pooled past and then the recent blocks.
    series: dict[str, list[Count]] = msgspec.field(default_factory=lambda: {_NEVER_SEEN: [Count(0, 0)]})
    # When each recent block began, and the open one if there is one.
    starts: list[datetime] = []
    tested_at: datetime | None = None
    proposals: int = 0
    denials: dict[str, int] = {}

    def observe(
        self, proposals: int, denials: Mapping[str, int], first_at: datetime, last_at: datetime, tools: int
    ) -> list[Rise]:
        """Take in some new proposals. `tools` is how many histories share the tenant's budget."""
        if not self.proposals:
            self.starts = [*self.starts[-WINDOWS[-1] :], first_at]
        self.proposals += proposals
        self.denials = dict(Counter(self.denials) + Counter(denials))
        if self.proposals < BLOCK:
            return []
        self._close_block()
        earned = min(max(last_at - (self.tested_at or last_at), timedelta(seconds=1)), MONTH) / MONTH
        self.tested_at = max(last_at, self.tested_at or last_at)
        level = FALSE_ALARMS_A_MONTH * earned / (tools * max(len(self.series) - 1, 1) * len(WINDOWS))
        likeliest = (min(_rises(code, series), default=None) for code, series in self.series.items())
        found = [rise for rise in likeliest if rise and rise.chance < level]
        for rise in found:
            # The new rate is the usual one from here on, so one rise is one alert.
            self.series[rise.code] = [rise.recent]
        return found

    def start_of(self, rise: Rise) -> datetime:
        return self.starts[-rise.blocks]

    def _close_block(self) -> None:
        for code in self.denials:
            self.series.setdefault(code, list(self.series[_NEVER_SEEN]))
        for code, series in self.series.items():
            series.append(Count(self.proposals, self.denials.get(code, 0)))
            if len(series) > WINDOWS[-1] + 1:
                series[:2] = [_faded(_pooled(series[:2]), max(_BASELINE_KEPT, 4 * WINDOWS[-1] * self.proposals))]
        self.proposals, self.denials = 0, {}


def _pooled(counts: list[Count]) -> Count:
    return Count(*map(sum, zip(*counts, strict=True)))


def _faded(past: Count, most: int) -> Count:
    return past if past.proposals <= most else Count((past.proposals + 1) // 2, (past.denied + 1) // 2)


def _rises(code: str, series: list[Count]) -> Iterator[Rise]:
    whole, proposals, denied = _pooled(series), 0, 0
    for blocks, block in enumerate(reversed(series[1:]), start=1):
        proposals, denied = proposals + block.proposals, denied + block.denied
        if denied and blocks in WINDOWS:
            recent, before = Count(proposals, denied), Count(whole.proposals - proposals, whole.denied - denied)
            if before.proposals >= SMALLEST_BASELINE and recent.rate >= SMALLEST_RATIO * before.rate:
                yield Rise(chance_of(recent, before), code, blocks, recent, before)


def chance_of(recent: Count, before: Count) -> float:
    """Fisher's exact test, one-sided: that so many of all the denials would be recent ones, if nothing had changed."""
    n, m, denied, k = recent.proposals, before.proposals, recent.denied + before.denied, recent.denied
    total = term = math.exp(_log_choose(n, k) + _log_choose(m, denied - k) - _log_choose(n + m, denied))
    while term > total * 1e-9:
        term *= (n - k) * (denied - k) / ((k + 1) * (m - denied + k + 1))
        total, k = total + term, k + 1
    return total


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
