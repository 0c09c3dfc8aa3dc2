"""Where jobfan.cluster_tools keeps the outputs that a program has given a path or a key."""

import abc
import os
from collections.abc import Iterable
from pathlib import Path

from ._store import random_name


class OutputStore(abc.ABC):
    """Holds one pickle for each key: of (True, result), or of (False, traceback). jobfan calls only write."""

    @abc.abstractmethod
    def default_key(self, job_id: str) -> str: ...

    @abc.abstractmethod
    def write(self, key: str, data: bytes, *, success: bool) -> None: ...

    @abc.abstractmethod
    def poll(self, keys: Iterable[str]) -> set[str]:
        """Returns those keys that have an output."""

    @abc.abstractmethod
    def read(self, key: str) -> bytes: ...

    @abc.abstractmethod
    def delete(self, key: str) -> None: ...


class FileOutputStore(OutputStore):
    """A key is the path of a success. A failure lies beside it, in KEY.preliminary."""

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        self.directory = directory

    @staticmethod
    def preliminary_path(key: str) -> Path:
        return Path(f"{key}.preliminary")

    def default_key(self, job_id: str) -> str:
        if self.directory is None:
            raise ValueError("this store has no directory to put the key in: make it with FileOutputStore(directory)")
        return os.path.join(self.directory, f"cfut.out.{job_id}.pickle")

    def write(self, key: str, data: bytes, *, success: bool) -> None:
        final, preliminary = Path(key), self.preliminary_path(key)
        unfinished = final.parent / f".{random_name()}"
        try:
            with unfinished.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # a program takes the file for proof that the work is done
            if not success:
                final.unlink(missing_ok=True)
            unfinished.replace(final if success else preliminary)
        except OSError as error:
            raise OSError(error.errno, error.strerror, key) from None
        finally:
            unfinished.unlink(missing_ok=True)
        if success:
            preliminary.unlink(missing_ok=True)

    def poll(self, keys: Iterable[str]) -> set[str]:
        return {key for key in keys if os.path.exists(key) or self.preliminary_path(key).exists()}

    def read(self, key: str) -> bytes:
        return (Path(key) if os.path.exists(key) else self.preliminary_path(key)).read_bytes()

    def delete(self, key: str) -> None:
        Path(key).unlink(missing_ok=True)
        self.preliminary_path(key).unlink(missing_ok=True)
