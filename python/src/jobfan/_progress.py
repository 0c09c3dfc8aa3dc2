"""A progress bar on sys.stderr."""

import sys
import time

_WIDTH = 30


class Bar:
    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._pause = 0.1 if self._redraws else 10.0
        self._began = self._drawn = time.monotonic()
        self._shown = (0, 0)
        self._open = 0  # the length of a line that has no newline yet

    def make_way(self) -> None:
        """Takes the bar off its line, until the next show."""
        if self._open:
            sys.stderr.write("\r" + " " * self._open + "\r")
            sys.stderr.flush()
            self._open, self._drawn = 0, 0.0

    def show(self, done: int, failed: int, cancelled: int, total: int) -> None:
        now = time.monotonic()
        if self._shown[0] == self._shown[1]:
            if (done, total) == self._shown:
                self._began = now  # it is idle
                return
        elif done < total and now - self._drawn < self._pause:
            return
        self._drawn, self._shown = now, (done, total)
        line = f"[{'=' * (_WIDTH * done // total):{_WIDTH}}] {done}/{total}"
        line += f", {failed} failed" * (failed > 0) + f", {cancelled} cancelled" * (cancelled > 0)
        line += f", {now - self._began:.0f}s"
        self._open = len(line) if self._redraws and done < total else 0
        sys.stderr.write("\r" * self._redraws + line + "\n" * (not self._open))
        sys.stderr.flush()
