"""Child processes with bounded output capture and termination of the whole process tree."""

import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import Future

import psutil

from babyagi.concurrency import start_thread
from babyagi.tools.sandbox import LaunchSpec

DRAIN_TIMEOUT_SECONDS = 0.5


class OutputBuffer:
    """Retains the first and last `max_bytes_per_end` bytes of a stream."""

    def __init__(self, max_bytes_per_end: int) -> None:
        self._max_bytes_per_end = max_bytes_per_end
        self._head = b""
        self._tail = b""
        self._total_bytes = 0

    def append(self, data: bytes) -> None:
        head_capacity = self._max_bytes_per_end - len(self._head)
        self._head += data[:head_capacity]
        self._tail = (self._tail + data[head_capacity:])[-self._max_bytes_per_end :]
        self._total_bytes += len(data)

    def __str__(self) -> str:
        omitted_bytes = self._total_bytes - len(self._head) - len(self._tail)
        omission_marker = f"\n[… {omitted_bytes:,} bytes left out …]\n".encode() if omitted_bytes else b""
        return (self._head + omission_marker + self._tail).decode(errors="replace").rstrip()


class ChildProcess:
    """A running command. The constructor and all methods are blocking.

    `idle_event` is set when the process exits, and whenever it writes `sentinel`.
    """

    def __init__(self, launch_spec: LaunchSpec, output: OutputBuffer, sentinel: bytes = b"") -> None:
        self.output = output
        self.idle_event = threading.Event()
        self._sentinel = sentinel
        process_future: Future[subprocess.Popen[bytes]] = Future()
        start_thread(self._spawn_and_wait, launch_spec, process_future)
        self.process = process_future.result()
        self._reader = start_thread(self._read_output)

    def _spawn_and_wait(self, launch_spec: LaunchSpec, process_future: Future[subprocess.Popen[bytes]]) -> None:
        # bubblewrap's --die-with-parent follows the spawning thread, so this thread must outlive the process.
        try:
            process = subprocess.Popen(
                launch_spec.command,
                cwd=launch_spec.working_directory,
                env=launch_spec.environment,
                stdin=subprocess.PIPE if self._sentinel else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return process_future.set_exception(error)
        process_future.set_result(process)
        process.wait()
        self.idle_event.set()

    def _read_output(self) -> None:
        assert self.process.stdout
        buffer = b""
        with self.process.stdout as stream:
            while data := os.read(stream.fileno(), 1 << 16):
                buffer += data
                if self._sentinel and self._sentinel in buffer:
                    final_chunk, _, buffer = buffer.partition(self._sentinel)
                    self.output.append(final_chunk)
                    self.idle_event.set()
                # Retain a suffix that may be the start of a sentinel split across reads.
                partial_sentinel_length = next(
                    (
                        length
                        for length in range(len(self._sentinel), 0, -1)
                        if buffer.endswith(self._sentinel[:length])
                    ),
                    0,
                )
                self.output.append(buffer[: len(buffer) - partial_sentinel_length])
                buffer = buffer[len(buffer) - partial_sentinel_length :]

    def send_line(self, line: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # The process has exited, which `idle_event` signals.
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()

    def get_process_tree(self) -> set[psutil.Process]:
        """Return the process and its descendants, including orphans in its session."""
        processes = set()
        if self.process.poll() is None:
            with contextlib.suppress(psutil.Error):
                root_process = psutil.Process(self.process.pid)
                processes = {root_process, *root_process.children(recursive=True)}
        if sys.platform != "win32":
            for pid in psutil.pids():
                with contextlib.suppress(OSError, psutil.Error):
                    if os.getsid(pid) == self.process.pid:
                        processes.add(psutil.Process(pid))
        return processes

    def kill_process_tree(self, excluded_processes: frozenset[psutil.Process] = frozenset()) -> None:
        handled_processes = set(excluded_processes)
        while (
            remaining_processes := self.get_process_tree() - handled_processes
        ):  # Repeat, because a process may have forked.
            for process in remaining_processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            handled_processes |= remaining_processes

    def close(self) -> None:
        self.kill_process_tree()
        self.process.wait()
        if self.process.stdin:
            with contextlib.suppress(OSError):
                self.process.stdin.close()
        with contextlib.suppress(TimeoutError):
            self._reader.result(DRAIN_TIMEOUT_SECONDS)
