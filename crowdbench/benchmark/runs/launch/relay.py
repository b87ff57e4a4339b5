"""What a run's process sends to the command, which alone writes to the terminal, above its progress bars."""

import io
import os
import sys
import threading
from multiprocessing.connection import Connection


class Relay(io.TextIOBase):
    """Sends objects through the pipe, and as a stream sends each line that is printed to it."""

    encoding = "utf-8"

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._lock, self._process = pipe, threading.RLock(), os.getpid()
        self._direct, self._line = sys.stderr, ""

    def send(self, message: object) -> None:
        # A process that the method forks, as a DataLoader does, would interleave its bytes with this one's.
        if os.getpid() == self._process:
            with self._lock:
                self._pipe.send(message)

    def write(self, text: str) -> int:
        if os.getpid() != self._process:
            return self._direct.write(text)
        with self._lock:
            *lines, self._line = (self._line + text).split("\n")
            # A method's own progress bar redraws its line; only the last state is shown.
            self._line = self._line[max(self._line.rstrip("\r").rfind("\r"), 0) :]
            if lines:
                self.send("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines))
        return len(text)

    def end_line(self) -> None:
        if self._line:
            self.write("\n")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._direct.fileno()

    @property
    def buffer(self) -> object:
        return self._direct.buffer
