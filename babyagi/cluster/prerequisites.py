"""Checks the settings and packages needed to submit or execute runs. Importable without the cluster extra."""

from importlib.util import find_spec

from babyagi.concurrency import run_blocking
from babyagi.errors import SettingsError, create_missing_extra_error
from babyagi.settings import Settings


def check_cluster_prerequisites(settings: Settings, feature: str) -> None:
    if missing_settings := [name for name in ("database_url", "temporal_address") if not getattr(settings, name)]:
        variables = " and ".join(Settings.get_field_metadata(name)["variables"][0] for name in missing_settings)
        raise SettingsError(f"{feature} needs {variables}: see docs/cluster.md.")
    if not (find_spec("temporalio") and find_spec("psycopg")):
        raise create_missing_extra_error("cluster", feature)


def check_temporal_connection(settings: Settings, feature: str) -> None:
    """Check the prerequisites, and that Temporal accepts a connection. Blocks."""
    check_cluster_prerequisites(settings, feature)

    from babyagi.cluster.temporal import connect_client

    run_blocking(connect_client(settings))
