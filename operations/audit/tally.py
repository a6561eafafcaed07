"""Compares the events that the chain names with those that are stored, without holding either."""

import hashlib
import os
from collections import Counter
from uuid import UUID


class Tally:
    """Sums for 65,536 groups of subjects. The key is new each time, so nobody can make two forgeries cancel out."""

    def __init__(self) -> None:
        self._key, self._sums, self.links = os.urandom(16), Counter[int](), 0
        self.looked_up: set[tuple[UUID, int]] = set()

    def add(self, subject: UUID, number: int, hashed: str, times: int) -> None:
        digest = hashlib.blake2s(b"%x %d %s" % (subject.int, number, hashed.encode()), key=self._key).digest()
        self._sums[subject.int & 0xFFFF] += times * int.from_bytes(digest)
        self.links += times > 0

    def doubts(self, subject: UUID) -> bool:
        return self._sums[subject.int & 0xFFFF] != 0

    @property
    def balances(self) -> bool:
        return not any(self._sums.values())
