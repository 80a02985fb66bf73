"""Restricts the paths that a client names to those under the server's --files."""

from collections.abc import Sequence
from pathlib import Path

from babyagi.errors import ForbiddenError, InvalidInputError, NotFoundError
from babyagi.sources.file_discovery import find_files
from babyagi.sources.protected import is_protected


class FileAccess:
    """The files and directories that a client may read. All methods block, and so does the constructor."""

    def __init__(self, roots: Sequence[Path], data_directory: Path) -> None:
        """Raises SettingsError if one of `roots` is protected or missing."""
        for root in roots:
            if not root.exists() or is_protected(root, data_directory):
                find_files([root], data_directory)  # Raises the error that every command gives for --files.
        self.roots = sorted({root.resolve() for root in roots})
        self._data_directory = data_directory

    def resolve_path(self, name: str) -> str:
        """Return the real path of `name`, which is absolute or relative to a root directory.

        Raises:
            ForbiddenError: The path is outside the roots, hidden or protected, whether or not it exists.
            NotFoundError: The path is allowed, and does not exist.
        """
        if not name.strip() or "\0" in name:
            raise InvalidInputError(f"{name!r} is not a path.")
        if not self.roots:
            raise ForbiddenError("No file can be read, because the server was started without --files.")
        directories = (root if root.is_dir() else root.parent for root in self.roots)
        candidates = ((directory / name).resolve() for directory in directories)
        if not (allowed_paths := list(filter(self._is_allowed, candidates))):
            root_names = ", ".join(map(str, self.roots))
            raise ForbiddenError(f"{name} is hidden, protected or outside the server's --files: {root_names}.")
        if (path := next((path for path in allowed_paths if path.exists()), None)) is None:
            raise NotFoundError(f"{name} does not exist: see list_files.")
        return str(path)

    def list_paths(self) -> list[str]:
        files = find_files(self.roots, self._data_directory, missing_ok=True)
        return [str(file.path) for file in files if not file.error and self._is_allowed(file.path)]

    def _is_allowed(self, path: Path) -> bool:
        return not is_protected(path, self._data_directory) and any(
            path.is_relative_to(root) and not any(part.startswith(".") for part in path.relative_to(root).parts)
            for root in self.roots
        )
