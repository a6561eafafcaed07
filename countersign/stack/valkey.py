"""The private broker. It stores nothing on disk: a message is only a wake-up, and the sweep replaces lost ones."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from countersign.stack.account import Account
from countersign.stack.binaries import valkey_program
from countersign.stack.folder import DataFolder
from countersign.stack.processes import Program

SOCKET = "valkey.sock"
SETTINGS = {
    "port": "0",
    "unixsocket": SOCKET,
    "unixsocketperm": "700",
    "save": "",
    "databases": "256",
    "loglevel": "warning",
}


@dataclass(frozen=True)
class Valkey:
    name: ClassVar[str] = "valkey"
    folder: DataFolder

    @property
    def home(self) -> Path:
        return self.folder.file(self.name)

    def url(self, sockets: Path) -> str:
        return f"redis+socket://{sockets / SOCKET}"

    def answers(self, sockets: Path) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(5)
            try:
                probe.connect(str(sockets / SOCKET))
                probe.sendall(b"PING\r\n")
                return probe.recv(16).startswith(b"+PONG")
            except OSError:
                return False

    def prepare(self) -> Path:
        account = Account.for_folder(self.home)
        account.claim(self.home)
        return valkey_program(account)

    @contextmanager
    def program(self, executable: Path) -> Iterator[Program]:
        flags = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
        yield Program([executable, *flags], {**Account.for_folder(self.home).popen_options, "cwd": self.home})
