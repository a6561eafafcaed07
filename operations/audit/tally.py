"""Compares the events that the chain names with those that are stored, without holding either."""

import os
from uuid import UUID

from operations.audit.seals import LINK_BYTES

_GROUP = slice(14, 16)


class Tally:
    """Sums of hashes, for 65,536 groups of subjects. The salt is new each time, so no two forgeries cancel out."""

    def __init__(self) -> None:
        self._salt, self._sums, self.links = os.urandom(16), [0] * 0x10000, 0
        self.looked_up: set[tuple[UUID, int]] = set()

    def add(self, links: bytes) -> None:
        """Take in links as a seal packs them."""
        for start in range(0, len(links), LINK_BYTES):
            link = links[start : start + LINK_BYTES]
            self._sums[int.from_bytes(link[_GROUP])] += hash(self._salt + link)
        self.links += len(links) // LINK_BYTES

    def take_off(self, subject: UUID, number: int, sound_hash: str) -> None:
        """An event that is not sound comes without its hash, so that it matches no link."""
        link = subject.bytes + number.to_bytes(4, signed=True) + bytes.fromhex(sound_hash)
        self._sums[int.from_bytes(link[_GROUP])] -= hash(self._salt + link)

    def doubts(self, subject: UUID) -> bool:
        return self._sums[int.from_bytes(subject.bytes[_GROUP])] != 0

    @property
    def balances(self) -> bool:
        return not any(self._sums)
