"""Records that may outgrow memory, and are wanted back by ranges of a key."""

import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import IO

import numpy as np

from pvstat.errors import PvstatError

RECORDS_IN_MEMORY = 2**19
_BLOCK = 128
_KEYS = 2**64


class Spill:
    """Sorted runs of records with a uint64 key. All but the last are in a temporary file.

    The file has no name, so even a killed process leaves nothing behind.
    """

    def __init__(self, dtype: np.dtype, key: str) -> None:
        self._dtype, self._key = dtype, key
        # NumPy copies whole records several times faster than it copies them field by field.
        self._raw = np.dtype((np.void, dtype.itemsize))
        self._unsorted: list[np.ndarray] = []
        self._last = np.zeros(0, dtype)
        self._runs: list[tuple[int, int, np.ndarray]] = []
        """Each one's first record in the file, its length, and the first key of each block."""
        self._count = self._written = 0

    def __len__(self) -> int:
        return self._count

    def add(self, records: np.ndarray) -> None:
        self._unsorted.append(records)
        self._count += len(records)
        if self._count - self._written >= RECORDS_IN_MEMORY:
            self._write()

    def between(self, low: int, high: int) -> np.ndarray:
        """The records with low ≤ key < high, in no particular order."""
        self._sort()
        ends = np.array([low, high - 1], dtype=np.uint64)
        parts = []
        for run in (*self._read_blocks(ends), self._last):
            keys = run[self._key]
            parts.append(run[keys.searchsorted(ends[0]) : keys.searchsorted(ends[1], "right")])
        return self._join(parts)

    def groups(self) -> Iterator[np.ndarray]:
        """Every record, in pieces that fit in memory if the keys are hashes. No key is split."""
        count = len(self) // RECORDS_IN_MEMORY + 1
        for piece in range(count):
            yield self.between(_KEYS * piece // count, _KEYS * (piece + 1) // count)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.raw.close)
        return file

    def _join(self, parts: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([part.view(self._raw) for part in parts]).view(self._dtype)

    def _sort(self) -> None:
        if self._unsorted:
            records, self._unsorted = self._join([self._last, *self._unsorted]), []
            self._last = records.take(np.argsort(records[self._key]))

    def _write(self) -> None:
        self._sort()
        run, self._last = self._last, self._last[:0].copy()
        try:
            self._file.seek(self._written * self._dtype.itemsize)
            self._file.write(run.view(np.uint8).data)
            self._file.flush()
        except OSError as error:
            raise PvstatError(
                f"{tempfile.gettempdir()}: cannot keep the keys that find duplicates "
                f"({error.strerror}); set TMPDIR to a folder with 100 bytes free for each event"
            ) from error
        self._runs.append((self._written, len(run), run[self._key][::_BLOCK].copy()))
        self._written += len(run)

    def _read_blocks(self, ends: np.ndarray) -> Iterator[np.ndarray]:
        for first, length, heads in self._runs:
            start = max(int(heads.searchsorted(ends[0])) - 1, 0) * _BLOCK
            stop = min(int(heads.searchsorted(ends[1], "right")) * _BLOCK, length)
            if stop > start:
                self._file.seek((first + start) * self._dtype.itemsize)
                data = self._file.read((stop - start) * self._dtype.itemsize)
                yield np.frombuffer(data, self._dtype)
