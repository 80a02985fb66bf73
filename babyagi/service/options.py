"""The options of a service."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServiceOptions:
    """Options of the service that are not run settings."""

    hostnames: Sequence[str] = ()  # Accepted Host values, in addition to loopback.
    max_runs: int = 16
    rate: int = 3000  # Requests per minute.
    flows: Sequence[Path] = ()
    use_subprocess: bool = False  # Execute runs in a subprocess instead of a thread.
    owner: str = "service"  # Stored with each run. A service counts and resumes only the runs of its owner.
    accepts_approvals: bool = True  # If False, an action that needs approval is refused, unless `yes` is set.
