"""The directory that tools write to, and the tracking of which files are the run's output and which the user's."""

import asyncio
import contextlib
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from babyagi.concurrency import run_in_thread
from babyagi.errors import SettingsError, ToolError
from babyagi.events import Notice
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources.file_discovery import IGNORED_NAMES, MAX_FILE_BYTES, MAX_FILE_COUNT
from babyagi.sources.protected import has_protected_name, is_protected
from babyagi.tools.output_files import OutputFile, hash_content, read_output_files, record_output_file, record_removal

DEFAULT_OUTPUT_DIRECTORY = "babyagi-output"
MAX_PERSISTED_FILE_BYTES = 25_000_000
MAX_PERSISTED_COMMAND_BYTES = 100_000_000

FileStat = tuple[int, int, int]


class Workspace:
    """A run's output directory. Its synchronous methods are blocking."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self.root = Path(os.path.realpath(settings.workspace or Path(DEFAULT_OUTPUT_DIRECTORY, run.id)))
        self.lock = asyncio.Lock()  # Held from reading a file to replacing it.
        self._run = run
        self._data_directory = settings.home
        self._is_custom_root = bool(settings.workspace)
        self._output_files: dict[str, OutputFile] = {}
        self._active_command_count = 0
        self._user_files = set[Path]()  # As of the start of the first of the active commands.
        self._hash_cache: dict[Path, tuple[FileStat, str]] = {}

    @property
    def output_files(self) -> Mapping[str, OutputFile]:
        """The files that this run wrote, by relative name."""
        return self._output_files

    async def open(self) -> None:
        """Validate the root and, on resume, restore missing output files from the journal."""
        if self._is_custom_root and await run_in_thread(_is_invalid_root, self.root, self._data_directory):
            raise SettingsError(
                f"--workspace names {self.root}, which is a file or protected: choose another directory."
            )
        if not self._run.state.history:
            return
        await self._reload_output_files()
        for name, output_file in self._output_files.items():
            try:
                path = await run_in_thread(self.resolve_path, name)
                if output_file.is_persisted and not await run_in_thread(os.path.lexists, path):
                    await run_in_thread(
                        _write_atomically,
                        path,
                        await self._run.call_journal(self._run.journal.get_blob, output_file.content_hash),
                    )
            except (ToolError, OSError) as error:
                self._run.emit_event(Notice(f"{name}, which this run made, could not be restored: {error}"))

    async def _reload_output_files(self) -> None:
        # A child run has its own Workspace instance, which may have recorded files.
        self._output_files = await self._run.call_journal(read_output_files, self._run.journal, self._run.id)

    def resolve_path(self, name: str) -> Path:
        """Resolve `name` and its symlinks. Raise ToolError if it is outside the workspace or protected."""
        if "\0" in name:
            raise ToolError("A path cannot hold a null character.")
        if name.startswith(("~/", "~\\")):
            raise ToolError(f"{name} is outside the workspace. Use a relative path.")
        unresolved_path = self.root / name.removeprefix("file:")
        path = Path(os.path.realpath(unresolved_path))
        if not path.is_relative_to(self.root) or path.is_symlink():  # After realpath, only a loop is a symlink.
            raise ToolError(f"{name} is outside the workspace. Use a relative path.")
        if is_protected(unresolved_path, self._data_directory):
            raise ToolError(f"{name} is protected, as keys and settings are.")
        return path

    def get_relative_name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def iter_files(self, directory: Path) -> Iterator[tuple[Path, FileStat]]:
        """Yield the regular files under `directory`, skipping hidden or ignored directories and protected paths."""
        data_directory = self._data_directory.resolve()
        for parent, subdirectories, filenames in os.walk(directory):
            excluded_names = {
                name
                for name in subdirectories
                if name.startswith(".") or name in IGNORED_NAMES or Path(parent, name) == data_directory
            }
            subdirectories[:] = sorted(
                name for name in subdirectories if name not in excluded_names and not has_protected_name(name)
            )
            for path in (Path(parent, name) for name in sorted(filenames) if not has_protected_name(name)):
                if file_stat := _stat_file(path):
                    yield path, file_stat

    def list_output_files(self) -> list[str]:
        paths = [self.root / name for name in sorted(self._output_files)]
        # Omit a worker's temporary directory: `babyagi files` restores the files to the default output directory.
        is_default_layout = self.root.parts[-2:] == (DEFAULT_OUTPUT_DIRECTORY, self._run.id)
        base_directory = self.root.parents[1] if is_default_layout else Path.cwd()
        return [
            str(path.relative_to(base_directory) if path.is_relative_to(base_directory) else path)
            for path in paths
            if _stat_file(path)
        ]

    async def is_user_file(self, path: Path) -> bool:
        """Return True if `path` exists with content that this run did not write, or was the user's before."""
        if not await run_in_thread(self._is_run_output, path):
            await self._reload_output_files()
        return await run_in_thread(lambda: path.exists() and not self._is_run_output(path))

    def _is_run_output(self, path: Path) -> bool:
        output_file = self._output_files.get(self.get_relative_name(path))
        return (
            output_file is not None
            and not output_file.is_user_owned
            and output_file.content_hash == self._hash_file(path)
        )

    def _hash_file(self, path: Path) -> str | None:
        if (file_stat := _stat_file(path)) is None:
            return None
        if self._hash_cache.get(path, (None,))[0] != file_stat:
            with path.open("rb") as file:
                self._hash_cache[path] = (file_stat, hashlib.file_digest(file, "sha256").hexdigest())
        return self._hash_cache[path][1]

    async def read_file(self, path: Path) -> bytes | None:
        """Return the file's content, or None if it does not exist."""
        data = await run_in_thread(self._read_bytes, path)
        await self.mark_private_if_user_files([path])
        return data

    async def mark_private_if_user_files(self, paths: Sequence[Path]) -> None:
        """Make the run private if any of `paths`, which are about to be sent to a model, is the user's file."""
        for path in paths:
            if not self._run.is_private and await self.is_user_file(path):
                self._run.mark_private()

    def _read_bytes(self, path: Path) -> bytes | None:
        if not path.exists():
            return None
        if (file_stat := _stat_file(path)) is None:
            raise ToolError(f"{self.get_relative_name(path)} is a directory, or not an ordinary file.")
        if file_stat[0] > MAX_FILE_BYTES:
            raise ToolError(f"{self.get_relative_name(path)} is larger than {MAX_FILE_BYTES // 1_000_000} MB.")
        return path.read_bytes()

    async def find_file(self, name: str) -> bytes | None:
        """Return the file's content, or None if `name` is no workspace file. The source manager also passes URLs."""
        try:
            path = await run_in_thread(self.resolve_path, name)
            is_file = await run_in_thread(path.is_file)
        except ToolError, OSError:
            return None
        return await self.read_file(path) if is_file else None

    async def write_file(self, path: Path, data: bytes) -> None:
        is_user_owned = await self.is_user_file(path)
        await run_in_thread(_write_atomically, path, data)
        await self._record_output_file(path, OutputFile(hash_content(data), True, is_user_owned), data)

    async def _record_output_file(self, path: Path, output_file: OutputFile, data: bytes) -> None:
        await self._run.call_journal(
            record_output_file, self._run.journal_writer, self.get_relative_name(path), output_file, data
        )
        self._output_files = self._output_files | {self.get_relative_name(path): output_file}

    @contextlib.asynccontextmanager
    async def track_changes(self) -> AsyncIterator[list[str]]:
        """Record a command's changes to the workspace. On exit, the yielded list holds the written files' names."""
        await run_in_thread(lambda: self.root.mkdir(parents=True, exist_ok=True))
        async with self.lock:
            await self._reload_output_files()
            stats_before = await run_in_thread(self._snapshot_stats)
            written_files = list[str]()
            if not self._active_command_count:  # Otherwise a concurrent command's output would count as the user's.
                self._user_files = await run_in_thread(
                    lambda: {path for path in stats_before if not self._is_run_output(path)}
                )
            self._active_command_count += 1
        try:
            if self._user_files:
                self._run.mark_private()
            yield written_files
        finally:
            try:
                written_files += await self._record_changes(stats_before)
            finally:
                self._active_command_count -= 1

    async def _record_changes(self, stats_before: dict[Path, FileStat]) -> list[str]:
        stats_after = await run_in_thread(self._snapshot_stats)
        remaining_bytes = MAX_PERSISTED_COMMAND_BYTES
        written_files = []
        for path, file_stat in stats_after.items():
            if stats_before.get(path) != file_stat and (path in stats_before or len(stats_before) < MAX_FILE_COUNT):
                with contextlib.suppress(OSError):  # Another command may have removed it.
                    remaining_bytes -= await self._record_command_output(
                        path, file_stat[0] <= min(remaining_bytes, MAX_PERSISTED_FILE_BYTES), path in self._user_files
                    )
                    written_files.append(self.get_relative_name(path))
        for path in stats_before.keys() - stats_after.keys():
            if (name := self.get_relative_name(path)) in self._output_files and not await run_in_thread(
                _stat_file, path
            ):
                await self._run.call_journal(record_removal, self._run.journal_writer, name)
        return written_files

    def _snapshot_stats(self) -> dict[Path, FileStat]:
        return dict(islice(self.iter_files(self.root), MAX_FILE_COUNT))

    async def _record_command_output(self, path: Path, is_persisted: bool, is_user_owned: bool) -> int:
        """Record a file that a command wrote, and return the number of bytes stored in the journal."""
        data = await run_in_thread(path.read_bytes) if is_persisted else b""
        content_hash = await run_in_thread(lambda: hash_content(data) if is_persisted else self._hash_file(path))
        await self._record_output_file(path, OutputFile(content_hash or "", is_persisted, is_user_owned), data)
        return len(data)


def _is_invalid_root(root: Path, data_directory: Path) -> bool:
    return is_protected(root, data_directory) or (root.exists() and not root.is_dir())


def _stat_file(path: Path) -> FileStat | None:
    """Return (size, mtime_ns, inode) for a regular file, and None for any other path."""
    try:
        stat_result = path.lstat()
    except OSError:
        return None
    return (
        (stat_result.st_size, stat_result.st_mtime_ns, stat_result.st_ino)
        if stat.S_ISREG(stat_result.st_mode)
        else None
    )


def _write_atomically(path: Path, data: bytes) -> None:
    """Write `data` through a temporary file, so that a failure leaves the old content of `path` intact."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
