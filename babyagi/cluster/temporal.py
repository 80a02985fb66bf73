"""The Temporal client and workflow. Each run has a workflow whose history holds only its id and final status."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityError
from temporalio.service import RPCError

from babyagi import redaction
from babyagi.errors import BabyAGIError
from babyagi.journal import Journal
from babyagi.journal.schema import get_journal_id
from babyagi.settings import Settings, read_variable_sources
from babyagi.text import collapse_whitespace

ACTIVITY_NAME = "perform-run"
TAKEOVER_QUEUE_SUFFIX = "-takeovers"
CONNECT_TIMEOUT_SECONDS = 20
HEARTBEAT_TIMEOUT = timedelta(seconds=8)
MAX_RUN_DURATION = timedelta(days=3650)
NO_RETRY_POLICY = RetryPolicy(maximum_attempts=1)
UNLIMITED_RETRY_POLICY = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=2))


class TemporalUnavailableError(BabyAGIError):
    def __init__(self, settings: Settings, error: Exception) -> None:
        super().__init__(
            f"Temporal at {settings.temporal_address} cannot be used: "
            f"{collapse_whitespace(redaction.describe_error(error))}"
        )


def get_task_queue(journal: Journal) -> str:
    """Return a queue name unique to `journal`, so that deployments can share a Temporal server. Blocks."""
    return f"babyagi-{get_journal_id(journal.database)}"


def get_takeover_queue(task_queue: str) -> str:
    """Return the failover queue, which is separate so that interrupted runs do not wait behind new ones."""
    return task_queue + TAKEOVER_QUEUE_SUFFIX


@workflow.defn(name="babyagi-run", sandboxed=False)
class RunWorkflow:
    @workflow.run
    async def run(self, run_id: str) -> str:
        task_queue = workflow.info().task_queue
        if not task_queue.endswith(TAKEOVER_QUEUE_SUFFIX):
            with suppress(ActivityError):
                return await self._execute_activity(run_id, task_queue, NO_RETRY_POLICY)
            task_queue = get_takeover_queue(task_queue)
        return await self._execute_activity(run_id, task_queue, UNLIMITED_RETRY_POLICY)

    async def _execute_activity(self, run_id: str, task_queue: str, retry_policy: RetryPolicy) -> str:
        status: str = await workflow.execute_activity(
            ACTIVITY_NAME,
            run_id,
            task_queue=task_queue,
            retry_policy=retry_policy,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            start_to_close_timeout=MAX_RUN_DURATION,
        )
        return status


async def connect_client(settings: Settings) -> Client:
    """Connect to Temporal. The namespace, TLS options and API key come from the TEMPORAL_* variables."""
    variables = {name: value for _, values in reversed(read_variable_sources()) for name, value in values.items()}
    redaction.register_secret(variables.get("TEMPORAL_API_KEY", ""))
    try:
        options = ClientConfig.load_client_connect_config(disable_file=True, override_env_vars=variables)
        options["target_host"] = str(settings.temporal_address)
        async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
            client = await Client.connect(**options)
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
        return client
    except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
        raise TemporalUnavailableError(settings, error) from None


async def enqueue_run(client: Client, task_queue: str, run_id: str, *, replace: bool) -> None:
    """Start the run's workflow. Idempotent: a worker that owns the run keeps it, and the new workflow waits.

    Pass `replace=True` for a resumed run, whose previous workflow may be about to complete.
    """
    conflict_policy = WorkflowIDConflictPolicy
    await client.start_workflow(
        RunWorkflow.run,
        run_id,
        id=f"{task_queue.removesuffix(TAKEOVER_QUEUE_SUFFIX)}-{run_id}",
        task_queue=task_queue,
        id_conflict_policy=conflict_policy.TERMINATE_EXISTING if replace else conflict_policy.USE_EXISTING,
        rpc_timeout=timedelta(seconds=10),
    )
