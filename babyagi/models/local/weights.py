"""Resolves a model name to GGUF files on disk, caching downloads and conversions."""

import errno
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock

from babyagi.errors import SettingsError
from babyagi.text import compute_digest

ProgressCallback = Callable[[str, int, int], None]
"""Called with a label, the completed bytes and the total bytes."""

_REPOSITORY_PATTERN = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(?::(?P<quant>[\w.-]+))?", re.ASCII)
_SHARD_SUFFIX_PATTERN = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)")
_SAFETENSORS_PATTERN = re.compile(r"model(-\d+-of-(?P<count>\d+))?\.safetensors")
_METADATA_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
)
_PREFERRED_QUANTIZATIONS = ("Q4_K_M", "Q8_0", "Q4_0")


@dataclass(frozen=True)
class Weights:
    model: Path
    projector: Path | None = None  # The multimodal projector, needed for image input.


def resolve_weights(name: str, cache_directory: Path, on_progress: ProgressCallback) -> Weights:
    """Return the GGUF files of the model `name`. A cached model needs no network access."""
    path = Path(name).expanduser()
    try:
        if path.is_file():
            return Weights(path.absolute())
        if name and path.is_dir():
            return _resolve_directory(path.resolve(), cache_directory, on_progress)
        match = _REPOSITORY_PATTERN.fullmatch(name)
        if not match or name.lower().endswith(".gguf"):
            raise SettingsError(
                f'There is no model file or directory "{name}". Give one, or a Hugging Face repository as owner/name.'
            )
        return _get_or_build_cached(
            cache_directory,
            path.name,
            compute_digest(name),
            partial(_download_model, match["repo"], match["quant"], on_progress),
            on_progress,
        )
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise SettingsError(
                f"The disk that holds {cache_directory} is full, so {name} could not be saved."
            ) from error
        raise SettingsError(f"The model {name} could not be prepared in {cache_directory}: {error}") from error


def _resolve_directory(directory: Path, cache_directory: Path, on_progress: ProgressCallback) -> Weights:
    if weights := _find_gguf(directory):
        return weights
    files = _select_safetensors_files(str(directory), sorted(file.name for file in directory.iterdir()))
    stats = [(directory / file).stat() for file in files]

    def build_weights(output_directory: Path) -> None:
        _check_disk_space(
            output_directory, _estimate_converted_bytes(sum(stat.st_size for stat in stats)), directory.name
        )
        _convert_model(directory.name, directory, files, output_directory, on_progress)

    version = compute_digest(directory, [(stat.st_size, stat.st_mtime_ns) for stat in stats])
    return _get_or_build_cached(cache_directory, directory.name, version, build_weights, on_progress)


def _get_or_build_cached(
    cache_directory: Path,
    model_name: str,
    version: str,
    build_weights: Callable[[Path], None],
    on_progress: ProgressCallback,
) -> Weights:
    """Return the cached weights. On a miss, run `build_weights` in a staging directory and rename it atomically."""
    directory = cache_directory.absolute() / "models" / f"{re.sub(r'[^A-Za-z0-9.]+', '-', model_name)}-{version}"
    if weights := _find_gguf(directory):
        return weights
    directory.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{directory}.lock")
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        on_progress(f"Waiting for another run that is preparing {model_name}", 0, 1)
        lock.acquire()
    staging_directory = Path(f"{directory}.partial")
    try:
        if not _find_gguf(directory):
            for stale_directory in (staging_directory, directory):
                shutil.rmtree(stale_directory, ignore_errors=True)
            staging_directory.mkdir()
            build_weights(staging_directory)
            staging_directory.rename(directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        lock.release()
    weights = _find_gguf(directory)
    assert weights
    return weights


def _download_model(repo: str, quantization: str | None, on_progress: ProgressCallback, output_directory: Path) -> None:
    from babyagi.models.local import hub

    listing = hub.list_files(repo)
    shard_files, projectors = _select_gguf_files(repo, listing, quantization)
    files = shard_files + projectors if shard_files else _select_safetensors_files(repo, listing)
    download = hub.RepositoryDownload(repo, files, output_directory / "download", on_progress)
    _check_disk_space(
        output_directory,
        download.total_bytes + (0 if shard_files else _estimate_converted_bytes(download.total_bytes)),
        repo,
    )
    if shard_files:
        for file in files:
            download.download_file(file).rename(output_directory / Path(file).name)
    else:
        from babyagi.models.local.gguf_conversion import read_config

        read_config(
            download.download_file("config.json"), repo
        )  # Reject an unsupported model before downloading its weights.
        for file in files[1:]:
            download.download_file(file)
        _convert_model(repo, download.directory, files, output_directory, on_progress)
    shutil.rmtree(download.directory)


def _convert_model(
    name: str, directory: Path, files: list[str], output_directory: Path, on_progress: ProgressCallback
) -> None:
    from babyagi.models.local.gguf_conversion import convert_to_gguf

    shards = [directory / file for file in files if _SAFETENSORS_PATTERN.fullmatch(file)]
    convert_to_gguf(name, shards, output_directory / "model-Q8_0.gguf", partial(on_progress, f"Converting {name}"))


def _find_gguf(directory: Path) -> Weights | None:
    shard_files, projectors = _select_gguf_files(directory.name, (file.name for file in directory.glob("*.gguf")), None)
    return (
        Weights(directory / shard_files[0], directory / projectors[0] if projectors else None) if shard_files else None
    )


def _select_gguf_files(name: str, files: Iterable[str], quantization: str | None) -> tuple[list[str], list[str]]:
    """Return the shard files of one quantization, and a list of at most one image projector."""
    gguf_files = sorted(file for file in files if file.endswith(".gguf") and "imatrix." not in file)
    projectors = [file for file in gguf_files if "mmproj" in file.lower()]
    models = [file for file in gguf_files if file not in projectors]
    matching_files = [
        file
        for candidate in ([quantization] if quantization else _PREFERRED_QUANTIZATIONS)
        for file in models
        if re.search(rf"(^|[-._/]){re.escape(candidate)}(\.gguf)?($|[-./])", file, re.IGNORECASE)
    ]
    if quantization and not matching_files:
        available_files = ", ".join(dict.fromkeys(_SHARD_SUFFIX_PATTERN.sub("", file) for file in models))
        raise SettingsError(
            f"{name} has no {quantization} file. "
            + (f"It has {available_files}." if available_files else "It holds no GGUF.")
        )
    selected_names = [_SHARD_SUFFIX_PATTERN.sub("", file) for file in matching_files or models][:1]
    return [file for file in models if _SHARD_SUFFIX_PATTERN.sub("", file) in selected_names], projectors[:1]


def _select_safetensors_files(name: str, files: list[str]) -> list[str]:
    """Return the files needed for conversion, with config.json first."""
    shards = [match for file in files if (match := _SAFETENSORS_PATTERN.fullmatch(file))]
    if not shards:
        raise SettingsError(f"{name} holds neither a GGUF file nor model.safetensors.")
    expected_shard_count = int(shards[0]["count"] or 1)
    if len(shards) != expected_shard_count:
        raise SettingsError(f"{name} holds {len(shards)} of its {expected_shard_count} safetensors files.")
    for required_file in ("config.json", "tokenizer.json"):
        if required_file not in files:
            raise SettingsError(f"{name} cannot be converted, as it has no {required_file}. Use a GGUF version of it.")
    return [file for file in _METADATA_FILES if file in files] + [shard.string for shard in shards]


def _estimate_converted_bytes(byte_count: int) -> int:
    return byte_count * 17 // 32  # 34 bytes for every 32 weights of two bytes each.


def _check_disk_space(directory: Path, byte_count: int, name: str) -> None:
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < byte_count:
        raise SettingsError(
            f"{name} needs {byte_count / 1e9:.1f} GB of disk space in {directory.parent}, "
            f"and only {free_bytes / 1e9:.1f} GB is free."
        )
