"""Discovery of the input files under the `--files` paths."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from babyagi.errors import SettingsError
from babyagi.settings import is_attachment_directory
from babyagi.sources.protected import is_protected
from babyagi.sources.urls import make_file_uri

MAX_FILE_COUNT = 20_000
MAX_FILE_BYTES = 200_000_000
# Metadata of operating systems and editors, whose omission is not reported.
SYSTEM_FILE_NAMES = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini", ".DS_Store")
SYSTEM_FILE_PREFIXES = ("._", "~$", ".~lock.")
IGNORED_NAMES = ("node_modules", *SYSTEM_FILE_NAMES)


@dataclass(frozen=True)
class DiscoveredFile:
    uri: str
    path: Path
    stat_signature: tuple[int, ...] = ()  # Size, mtime and ctime; used in the parse cache key.
    error: str = ""
    size_bytes: int = 0


def find_files(
    paths: Sequence[Path],
    data_directory: Path,
    *,
    missing_ok: bool = False,
    on_skip: Callable[[Path], None] = lambda _: None,
) -> list[DiscoveredFile]:
    """List the files under `paths` in a stable order, each with a unique URI. This blocks.

    `on_skip` is called with each hidden entry and `node_modules` directory that is left out.

    Raises:
        SettingsError: A path is protected, there are over MAX_FILE_COUNT files or, unless `missing_ok`, a path does
            not exist or there are no files.
    """
    expanded_paths = [Path(path).expanduser() for path in paths]
    for path in expanded_paths:
        if not missing_ok and not os.path.exists(path):  # noqa: PTH110  (Path.exists can raise.)
            raise SettingsError(f"--files names {path}, which does not exist.")
        if is_protected(path, data_directory):
            raise SettingsError(f"--files names {path}, which is protected: keys and settings are never read.")
    roots = list(dict.fromkeys(path.resolve() for path in expanded_paths))
    files_by_uri: dict[str, DiscoveredFile] = {}
    visited_paths = set()
    named_root_count = sum(not is_attachment_directory(root) for root in roots)  # An attachment changes no other URI.
    for root in roots:
        is_base = is_attachment_directory(root) or (root.is_dir() and named_root_count == 1)
        base_directory = root if is_base else root.parent
        for path in _walk_directory(root, data_directory.resolve(), on_skip) if root.is_dir() else [root]:
            if path in visited_paths:
                continue
            visited_paths.add(path)
            if len(visited_paths) > MAX_FILE_COUNT:
                raise SettingsError(f"--files names more than {MAX_FILE_COUNT:,} files. Name a smaller directory.")
            names = (path.relative_to(directory).as_posix() for directory in (base_directory, *base_directory.parents))
            uris = (make_file_uri(name.encode(errors="replace").decode()) for name in names)
            uri = next((uri for uri in uris if uri not in files_by_uri), make_file_uri(path.as_posix()))
            files_by_uri[uri] = _inspect_file(uri, path, roots, data_directory)
    if not files_by_uri and not missing_ok:
        raise SettingsError(f"--files names {', '.join(map(str, expanded_paths))}, which holds no files.")
    return list(files_by_uri.values())


def _walk_directory(directory: Path, data_directory: Path, on_skip: Callable[[Path], None]) -> Iterator[Path]:
    """Yield files recursively. Unreadable and symlinked directories are yielded without being entered."""
    try:
        entries = sorted(directory.iterdir())
    except OSError:
        yield directory
        return
    for entry in entries:
        if entry.name.startswith(SYSTEM_FILE_PREFIXES) or entry.name in SYSTEM_FILE_NAMES or entry == data_directory:
            continue
        if entry.name.startswith(".") or entry.name in IGNORED_NAMES:
            on_skip(entry)
        elif os.path.isdir(entry) and os.path.realpath(entry) == str(entry):  # noqa: PTH112
            yield from _walk_directory(entry, data_directory, on_skip)
        else:
            yield entry


def _inspect_file(uri: str, path: Path, roots: list[Path], data_directory: Path) -> DiscoveredFile:
    try:
        stat_result = path.stat()
        resolved_path = path.resolve()
    except OSError as error:
        return DiscoveredFile(uri, path, error=f"it cannot be opened ({error.strerror})")
    if is_protected(path, data_directory):
        reason = "it is protected, as keys and settings are"
    elif resolved_path != path and not any(resolved_path.is_relative_to(root) for root in roots):
        reason = "it links to a place outside --files"
    elif not resolved_path.is_file():
        reason = "it is not an ordinary file, or a directory that can be entered"
    elif stat_result.st_size > MAX_FILE_BYTES:
        reason = f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB"
    else:
        # An attachment is immutable, and is written again whenever its run is opened.
        change_time = 0 if is_attachment_directory(path.parent) else stat_result.st_ctime_ns
        return DiscoveredFile(
            uri,
            resolved_path,
            (stat_result.st_size, stat_result.st_mtime_ns, change_time),
            size_bytes=stat_result.st_size,
        )
    return DiscoveredFile(uri, path, error=reason)
