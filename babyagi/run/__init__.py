"""The run: a resumable unit of work with a budget, approvals, an inbox, journaled steps and events."""

from babyagi.run.approvals import Action, Approver, Verdict
from babyagi.run.budget import Spend, get_spend_limits
from babyagi.run.lifecycle import ensure_run, open_run
from babyagi.run.run import Listener, Run, UnknownOutcomeError, get_current_run

__all__ = [
    "Action",
    "Approver",
    "Listener",
    "Run",
    "Spend",
    "UnknownOutcomeError",
    "Verdict",
    "ensure_run",
    "get_current_run",
    "get_spend_limits",
    "open_run",
]
