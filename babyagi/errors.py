"""Exception hierarchy. The class decides whether a tool call, a task or the whole run fails."""

PACKAGE_NAME = "babyagi-chroma"


class BabyAGIError(Exception):
    """Base class of expected failures. The message is addressed to the user."""

    run: str | None = None  # The id of the run that it stopped, for `resume`.


class ToolError(BabyAGIError):
    """A tool call failed. The message is returned to the model, which may retry."""


class ModelError(BabyAGIError):
    """A model call returned no usable reply. Its task fails and the run continues."""


class RequestTooLargeError(ModelError):
    """A request exceeds the model's context window."""


class LimitReachedError(BabyAGIError):
    """A spending limit was reached. `limit` names the setting that raises it."""

    def __init__(self, limit: str, message: str) -> None:
        super().__init__(message)
        self.limit = limit


class ExportError(BabyAGIError):
    """A report cannot be written in the requested format."""


class FatalError(BabyAGIError):
    """A failure that needs user action. The run stops immediately and can be resumed."""


class SettingsError(FatalError):
    """A setting or argument is wrong or missing."""


class InvalidInputError(SettingsError):
    """A value in a request is malformed or empty."""


class NotFoundError(SettingsError):
    """The named run, task, report, file or flow does not exist."""


class ConflictError(SettingsError):
    """A valid request conflicts with the state of its run."""


class ForbiddenError(SettingsError):
    """A request asks for more than the service's settings allow."""


class CapacityError(BabyAGIError):
    """The service is executing its maximum number of runs. The request can be repeated later."""


class ProviderError(FatalError):
    """The model provider rejects requests permanently, or retries are exhausted."""


class StorageError(FatalError):
    """The journal cannot be read or written."""


class RunInterruptedError(FatalError):
    """The user requested that the run stop."""


def create_missing_extra_error(extra: str, purpose: str) -> SettingsError:
    return SettingsError(f"{purpose} needs the {extra} extra: {_get_install_instruction(extra)}")


def _get_install_instruction(extra: str) -> str:
    import json
    from importlib.metadata import distributions
    from pathlib import Path

    distribution = next(iter(distributions(name=PACKAGE_NAME, path=[str(Path(__file__).parents[1])])), None)
    if not (distribution and distribution.read_text("INSTALLER")):
        return f'in the project directory, run `pip install ".[{extra}]"`'
    direct_url = json.loads(distribution.read_text("direct_url.json") or "{}")
    url = direct_url.get("url", "")
    if vcs_info := direct_url.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    url_suffix = f" @ {url}" if url else ""
    return f'run `pip install "{PACKAGE_NAME}[{extra}]{url_suffix}"`'
