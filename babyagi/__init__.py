"""Public API of babyagi: turns an objective into a report with verified citations."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from babyagi.api.agent import Agent as Agent
    from babyagi.api.agent import BudgetSpent as BudgetSpent
    from babyagi.api.babyagi import BabyAGI as BabyAGI
    from babyagi.api.chat import Convo as Convo
    from babyagi.api.chat import start as start
    from babyagi.api.flows import Flow as Flow
    from babyagi.api.models import chat_model as chat_model
    from babyagi.api.objective import Outcome as Outcome
    from babyagi.api.single_task import execute_task as execute_task
    from babyagi.api.verification import averify_document as averify_document
    from babyagi.api.verification import verify_document as verify_document
    from babyagi.chains.creation import TaskCreationChain as TaskCreationChain
    from babyagi.chains.execution import ExecutionChain as ExecutionChain
    from babyagi.chains.prioritization import TaskPrioritizationChain as TaskPrioritizationChain
    from babyagi.chains.report import ReportChain as ReportChain
    from babyagi.chat import Interface as Interface
    from babyagi.errors import BabyAGIError as BabyAGIError
    from babyagi.run import Verdict as Verdict
    from babyagi.tools.base import reads as reads
    from babyagi.ui.chat import UI as UI

# Each name is imported on first use, so that `import babyagi` and --help stay fast.
_EXPORT_MODULES = {
    "Agent": "api.agent",
    "BudgetSpent": "api.agent",
    "Convo": "api.chat",
    "start": "api.chat",
    "Interface": "chat",
    "UI": "ui.chat",
    "Flow": "api.flows",
    "chat_model": "api.models",
    "BabyAGI": "api.babyagi",
    "BabyAGIError": "errors",
    "ExecutionChain": "chains.execution",
    "Outcome": "api.objective",
    "ReportChain": "chains.report",
    "TaskCreationChain": "chains.creation",
    "TaskPrioritizationChain": "chains.prioritization",
    "Verdict": "run",
    "execute_task": "api.single_task",
    "verify_document": "api.verification",
    "averify_document": "api.verification",
    "reads": "tools.base",
}
__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'babyagi' has no attribute {name!r}")
    return getattr(import_module(f"babyagi.{_EXPORT_MODULES[name]}"), name)
