"""Downloads from Hugging Face, with aggregate progress and library errors translated to SettingsError."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, errors, hf_hub_url
from huggingface_hub.utils.tqdm import tqdm

from babyagi.errors import SettingsError


@contextlib.contextmanager
def open_hub_api(repo: str) -> Iterator[HfApi]:
    logger = logging.getLogger("huggingface_hub")
    previous_level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield HfApi()
    except errors.GatedRepoError as error:
        raise SettingsError(f"{repo} is gated: accept its terms on Hugging Face, and set HF_TOKEN.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise SettingsError(
            f"{repo} is neither a directory here nor a model on Hugging Face. Check the name. If private, set HF_TOKEN."
        ) from error
    except errors.HfHubHTTPError as error:
        raise SettingsError(f"Hugging Face did not serve {repo} (HTTP {error.response.status_code}).") from error
    except errors.OfflineModeIsEnabled as error:
        raise SettingsError(f"{repo} is not downloaded yet, and HF_HUB_OFFLINE forbids downloading it.") from error
    except (httpx2.HTTPError, errors.LocalEntryNotFoundError, errors.XetDownloadError) as error:
        raise SettingsError(
            f"{repo} is not downloaded yet, and Hugging Face cannot be reached ({error}). "
            "Check the network, or set HF_ENDPOINT to a mirror."
        ) from error
    finally:
        logger.setLevel(previous_level)


def list_files(repo: str) -> list[str]:
    with open_hub_api(repo) as api:
        return sorted(file.rfilename for file in api.model_info(repo, timeout=20).siblings or [])


class RepositoryDownload:
    """Downloads `files` from `repo`. The total size is reported before the first transfer."""

    def __init__(
        self, repo: str, files: list[str], directory: Path, on_progress: Callable[[str, int, int], None]
    ) -> None:
        self.repo = repo
        self.directory = directory
        self._on_progress = on_progress
        with open_hub_api(repo) as api:
            self._file_sizes = {file: _fetch_file_size(api, repo, file) for file in files}
        self.total_bytes = sum(self._file_sizes.values())
        self._completed_bytes = 0
        self._report_progress(0)

    def download_file(self, file: str) -> Path:
        file_size = self._file_sizes[file]
        report_progress = self._report_progress

        class ProgressAdapter(tqdm):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                report_progress(min(int(self.n), file_size))

            def update_transfer(self, n: int) -> None:
                """No-op. Without this method, a Xet download creates a second progress bar."""

            def set_transfer_postfix_str(self, text: str, refresh: bool = False) -> None:
                """No-op, called together with `update_transfer`."""

        with open_hub_api(self.repo) as api:
            path = api.hf_hub_download(self.repo, file, local_dir=self.directory, tqdm_class=ProgressAdapter)
        self._completed_bytes += file_size
        report_progress(0)
        return Path(path)

    def _report_progress(self, current_file_bytes: int) -> None:
        size_label = (
            f"{self.total_bytes / 1e9:.1f} GB" if self.total_bytes >= 1e9 else f"{self.total_bytes / 1e6:.0f} MB"
        )
        self._on_progress(
            f"Downloading {self.repo} ({size_label})", self._completed_bytes + current_file_bytes, self.total_bytes
        )


def _fetch_file_size(api: HfApi, repo: str, file: str) -> int:
    # Some mirrors omit sizes from the listing, so request each file's metadata.
    return api.get_hf_file_metadata(url=hf_hub_url(repo, file, endpoint=api.endpoint)).size or 0
