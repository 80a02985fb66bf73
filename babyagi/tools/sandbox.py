"""The command sandbox: bubblewrap if it is available, or else the user's environment without API keys."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from babyagi.errors import ToolError
from babyagi.settings import Settings
from babyagi.sources.protected import QUARANTINE_SUFFIX, has_protected_name, remove_secrets

ISOLATION_FLAGS = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
SYSTEM_DIRECTORIES = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
ETC_ENTRIES = (
    *("alternatives", "ld.so.cache", "localtime", "fonts", "passwd", "group", "os-release", "mime.types"),
    *("resolv.conf", "hosts", "nsswitch.conf", "services", "matplotlibrc"),
    *("ssl/certs", "ssl/cert.pem", "pki/tls/certs", "pki/ca-trust"),
)
PYTHON_PREFIX_ENTRIES = (
    "bin",
    "lib",
    "lib64",
    "share",
    "pyvenv.cfg",
)  # Not the whole prefix, which may be a project root.
NONINTERACTIVE_ENVIRONMENT = {
    "MPLBACKEND": "Agg",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    "PAGER": "cat",
    "NO_COLOR": "1",
}
MAX_HIDDEN_PATH_COUNT = 1000

CommandLine = list[str] | str  # An argument list, or a single command line on Windows.


def get_sandbox_error() -> str | None:
    """Return the reason why bubblewrap is unavailable, or None if it works. Blocking."""
    if sys.platform != "linux":
        return "bubblewrap exists only on Linux"
    if (bwrap_path := shutil.which("bwrap")) is None:
        return "bubblewrap is not installed (apt install bubblewrap)"
    return _probe_bubblewrap(bwrap_path)


@cache
def _probe_bubblewrap(bwrap_path: str) -> str | None:
    try:
        result = subprocess.run(
            [bwrap_path, *_build_base_arguments(), "true"],
            env=_build_environment(),
            capture_output=True,
            text=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start ({error})"
    return f"bubblewrap does not work here ({result.stderr.strip()})" if result.returncode else None


def _build_base_arguments() -> list[str]:
    system_paths = [*SYSTEM_DIRECTORIES, *(f"/etc/{name}" for name in ETC_ENTRIES)]
    bind_arguments = [argument for path in system_paths for argument in ("--ro-bind-try", path, path)]
    return [*ISOLATION_FLAGS, *bind_arguments, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def _build_environment() -> dict[str, str]:
    path = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
    return NONINTERACTIVE_ENVIRONMENT | {"PATH": path, "HOME": "/tmp", "LANG": "C.UTF-8"}


def _get_python_paths() -> list[Path]:
    prefixes = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]}
    return [prefix / part for prefix in prefixes for part in PYTHON_PREFIX_ENTRIES if (prefix / part).exists()]


@dataclass(frozen=True)
class LaunchSpec:
    command: CommandLine
    working_directory: Path
    environment: dict[str, str]


class Sandbox:
    """Builds sandboxed command lines. The constructor and all methods are blocking."""

    def __init__(self, settings: Settings, workspace: Path) -> None:
        self._settings = settings
        self._workspace = workspace
        self._input_paths = [path.resolve() for path in settings.files]
        self.unavailable_reason = "--no-sandbox is set" if settings.no_sandbox else get_sandbox_error()

    def __str__(self) -> str:
        if self.unavailable_reason:
            warning = f"NOT SANDBOXED, as {self.unavailable_reason}: it can reach your files and the network."
            return f"{warning} In {self._workspace}"
        return f"In the sandbox, {'with' if self._settings.allow_network else 'without'} network, in {self._workspace}"

    def build_launch_spec(self, command: CommandLine) -> LaunchSpec:
        if self.unavailable_reason:
            return LaunchSpec(command, self._workspace, remove_secrets(os.environ) | NONINTERACTIVE_ENVIRONMENT)
        if len(hidden_paths := self.get_hidden_paths()) > MAX_HIDDEN_PATH_COUNT:
            raise ToolError(
                f"The workspace and --files hold over {MAX_HIDDEN_PATH_COUNT:,} protected paths, too many to hide."
            )
        mounts = {path: ["--ro-bind", path, path] for path in (*_get_python_paths(), *self._input_paths)}
        mounts[self._workspace] = ["--bind", self._workspace, self._workspace]
        for path in hidden_paths:
            mounts[path] = ["--tmpfs", path, "--remount-ro", path] if path.is_dir() else ["--ro-bind", os.devnull, path]
        arguments = [str(argument) for path in sorted(mounts) for argument in mounts[path]]  # Parents before children.
        arguments += ["--share-net"] if self._settings.allow_network else []
        arguments += ["--remount-ro", "/", "--chdir", str(self._workspace), "--"]
        return LaunchSpec(
            [shutil.which("bwrap") or "bwrap", *_build_base_arguments(), *arguments, *command],
            self._workspace,
            _build_environment(),
        )

    def get_hidden_paths(self) -> dict[Path, int]:
        """Return the paths that a new sandbox must hide, with their inodes."""
        roots = () if self.unavailable_reason else (*self._input_paths, self._workspace)
        return {path: path.lstat().st_ino for root in roots for path in self._iter_protected_paths(root)}

    def get_protected_paths(self) -> dict[Path, int]:
        """Return the protected paths in the workspace, with their inodes."""
        return (
            {}
            if self.unavailable_reason
            else {path: path.lstat().st_ino for path in self._iter_protected_paths(self._workspace, True)}
        )

    def rename_new_protected_paths(self, previous_inodes: dict[Path, int]) -> list[str]:
        """Rename protected paths that a command created, such as babyagi.toml, since no mount can forbid a name."""
        renamed_paths = []
        for path, inode in self.get_protected_paths().items():
            if (
                path not in previous_inodes
                and inode not in previous_inodes.values()
                and path.suffix != QUARANTINE_SUFFIX
            ):
                if path == self._settings.home.resolve():
                    continue
                target = path.with_name(path.name + QUARANTINE_SUFFIX)
                while os.path.lexists(target):
                    target = target.with_name(target.name + QUARANTINE_SUFFIX)
                path.rename(target)
                renamed_paths.append(path.relative_to(self._workspace).as_posix())
        return renamed_paths

    def _iter_protected_paths(self, root: Path, include_symlinks: bool = False) -> Iterator[Path]:
        data_directory = self._settings.home.resolve()
        excluded_paths = set(_get_python_paths())
        directories = [root] if root.is_dir() else []
        while directories:
            directory = directories.pop()
            try:
                entries = list(os.scandir(directory))
            except FileNotFoundError:
                continue
            except OSError:  # Hide an unreadable directory entirely, since a command could chmod it.
                yield directory
                continue
            for entry in entries:
                if has_protected_name(entry.name) or entry.path == str(data_directory):
                    if include_symlinks or not entry.is_symlink():
                        yield Path(entry.path)
                elif entry.is_dir(follow_symlinks=False) and Path(entry.path) not in excluded_paths:
                    directories.append(Path(entry.path))
