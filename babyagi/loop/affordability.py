"""Estimates how many more tasks the budget can pay for, so that none spends a search and then cannot answer."""

from babyagi.errors import LimitReachedError
from babyagi.models.gateway import Gateway
from babyagi.models.pricing import Usage
from babyagi.run import Run, Spend

# The two estimates that apply until a task has finished.
TYPICAL_TASK_USAGE = Usage(4000, 500)
MIN_PROMPT_BYTES = 2500  # The instructions and tool schemas, without any passage.


class TaskCostEstimator:
    """Predicts a task's cost from the tasks that this process has finished."""

    def __init__(self, run: Run, gateway: Gateway, reserved_fraction: float) -> None:
        self._budget = run.budget
        self._gateway = gateway
        self._reserved_fraction = reserved_fraction
        self._sample_count = 0
        self._total_spend = self._total_required = Spend()

    def record_task(self, task_run: Run) -> None:
        """Add a finished task to the sample, unless it was replayed from the journal without a model call."""
        if task_run.spend.tokens:
            self._sample_count += 1
            self._total_spend = self._total_spend.add_amounts(task_run.spend)
            self._total_required = self._total_required.add_amounts(task_run.required_budget)

    def find_exceeded_limit(self, running_job_count: int) -> LimitReachedError | None:
        """Return the limit that one more task would exceed after `running_job_count` jobs have been paid for."""
        if self._sample_count:
            spend = self._total_spend.scale_amounts(1 / self._sample_count)
            required_amount = self._total_required.scale_amounts(1 / self._sample_count)
        else:
            spend = self._gateway.estimate_spend("execute", TYPICAL_TASK_USAGE)
            required_amount = self._gateway.compute_min_reservation("execute", MIN_PROMPT_BYTES)
        # A task can answer without a search, so max_searches is enforced only when it asks for one.
        total_amount = required_amount.add_amounts(spend.scale_amounts(running_job_count))._replace(searches=0)
        return self._budget.find_exceeded_limit(total_amount, self._reserved_fraction)
