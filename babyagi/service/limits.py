"""Enforces the service's run limits, which a request cannot exceed."""

from collections.abc import Sequence

from babyagi import events
from babyagi.api import run_control
from babyagi.errors import ConflictError, ForbiddenError
from babyagi.events import Json
from babyagi.journal import RunRecord
from babyagi.run import get_spend_limits
from babyagi.settings import Settings

LIMIT_NAMES = ("budget", "max_tasks", "max_searches", "max_tokens", "max_minutes")


def get_limit_values(settings: Settings) -> Json:
    count_limits = settings.model_dump(include=set(LIMIT_NAMES) - {"budget"})
    return {"budget": get_spend_limits(settings).dollars, **count_limits}


def validate_limits(settings: Settings, requested_limits: Json) -> None:
    for name, maximum in get_limit_values(settings).items():
        if requested_limits.get(name, 0) > maximum:
            flag = f"--{name.replace('_', '-')}"
            raise ForbiddenError(f"{name} can be at most {maximum:,.10g}, unless the service gets a higher {flag}.")


def get_run_limits(settings: Settings, run: RunRecord) -> Json:
    """Return the limits that `run` last had. One that it did not record defaults to the limit in `settings`."""
    persisted_limits = {name: value for name, (value, _) in run.spec.get("settings", {}).items() if name in LIMIT_NAMES}
    limits: Json = get_limit_values(settings) | run.spec.get("limits", {}) | persisted_limits
    return limits


def find_reached_limit(run: RunRecord, history: Sequence[events.Event]) -> str | None:
    """Return the name of the limit at which `run` stopped, if it is one of LIMIT_NAMES."""
    reports = (event for event in reversed(history) if isinstance(event, events.ReportWritten) and not event.scope)
    name = run.spec.get("reached_limit") or next((report.stop_reason for report in reports), None)
    return name if run.status == "partial" and name in LIMIT_NAMES else None


def check_limit_raised(run: RunRecord, history: Sequence[events.Event], new_settings: Settings) -> None:
    """Raise ConflictError if `run` would stop again at once, since `new_settings` keep the limit that it reached."""
    if (name := find_reached_limit(run, history)) and (name in run.spec["settings"] or "limits" in run.spec):
        old_value = get_run_limits(new_settings, run)[name]
        if get_limit_values(new_settings)[name] <= old_value:
            raise ConflictError(f"The run stopped at its {name} of {old_value:,.10g}: resume it with a higher {name}.")


def clamp_run_settings(settings: Settings, run: RunRecord, requested_limits: Json) -> Settings:
    """Return the settings of `run`, overridden by `requested_limits` and clamped to the limits in `settings`."""
    run_settings = run_control.restore_run_settings(settings, run).copy_with(**requested_limits)
    clamped_limits = {
        name: maximum
        for name, maximum in get_limit_values(settings).items()
        if get_limit_values(run_settings)[name] > maximum
    }
    return run_settings.copy_with(**clamped_limits)
