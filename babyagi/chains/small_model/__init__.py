"""Planning, execution and reporting for small models, which need few-shot prompts and cannot cite or call tools."""

from babyagi.chains.small_model.executor import run_task
from babyagi.chains.small_model.planner import create_plan, is_every_result_empty
from babyagi.chains.small_model.reporter import write_report

__all__ = ["create_plan", "is_every_result_empty", "run_task", "write_report"]
