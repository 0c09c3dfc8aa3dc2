"""Turns pickles into short text, with the help of the run's directory.

The text is base64, or "@NAME" for a file in that directory.
"""

import binascii
import contextlib
import os
import pickle
import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, Protocol

INLINE_LIMIT = 256 << 10
PROTOCOL = 5  # which writes and reads an array without copying it
_VISIBILITY_LAG = 90.0  # seconds for which a shared file system may hide another host's file


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Dump = Callable[[object, Writable], None]


def inline(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def random_name() -> str:
    return os.urandom(16).hex()


class Store:
    def __init__(self, directory: str, *, durable: bool, remote: bool) -> None:
        """durable syncs each file, for a later start. remote says that other hosts write files too."""
        self.directory = directory
        self._durable = durable
        self._patience = _VISIBILITY_LAG if remote else 0.0

    def save(self, value: object, dump: Dump, limit: int = INLINE_LIMIT, name: str | None = None) -> str:
        """Returns the text for a value, which goes into a file if its pickle passes the limit."""
        spool = _Spool(self.directory, limit)
        try:
            dump(value, spool)
            if spool.file is None:
                return inline(b"".join(spool.pieces))
            with spool.file as file:
                file.flush()
                if self._durable:
                    os.fsync(file.fileno())
            name = name or random_name()
            os.replace(spool.path, os.path.join(self.directory, name))
            return "@" + name
        except BaseException:
            spool.abandon()
            raise

    def load(self, text: str) -> object:
        if not text.startswith("@"):
            return pickle.loads(binascii.a2b_base64(text))
        with self._open(os.path.join(self.directory, text[1:])) as file:
            return pickle.load(file)

    def discard(self, text: str) -> None:
        if text.startswith("@"):
            with contextlib.suppress(OSError):  # it goes with the run at the latest
                os.remove(os.path.join(self.directory, text[1:]))

    def looks(self) -> Iterator[None]:
        """Yields at once, and then now and again for as long as another host's writes may be hidden."""
        began = time.monotonic()
        yield
        while (waited := time.monotonic() - began) < self._patience:
            time.sleep(min(0.05 + waited / 4, 5))
            os.listdir(self.directory)  # which makes a client of NFS look again
            yield

    def _open(self, path: str) -> BinaryIO:
        for _ in self.looks():
            with contextlib.suppress(FileNotFoundError):
                return open(path, "rb")
        return open(path, "rb")


class _Spool:
    """Keeps what is written in memory, up to a limit, and then in a new file."""

    def __init__(self, directory: str, limit: int) -> None:
        self._directory = directory
        self._room = limit
        self.pieces: list[bytes] = []
        self.file: BinaryIO | None = None
        self.path = ""

    def write(self, data: bytes, /) -> None:
        view = pickle.PickleBuffer(data).raw()  # an array comes as it is, in either order of axes
        self._room -= view.nbytes
        if self._room >= 0:
            self.pieces.append(bytes(view))
            return
        if self.file is None:
            self.path = os.path.join(self._directory, "." + random_name())
            self.file = os.fdopen(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
            self.file.writelines(self.pieces)
        self.file.write(view)

    def abandon(self) -> None:
        if self.file is not None:
            with contextlib.suppress(OSError):  # the first error says more
                os.remove(self.path)
                self.file.close()
