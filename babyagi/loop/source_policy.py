"""Keeps the source policy in line with the current cycle and its brief."""

from babyagi import events
from babyagi.loop.context import LoopContext
from babyagi.sources.manager import SourceManager


def bind_source_policy(context: LoopContext, source_manager: SourceManager) -> None:
    """Restrict the user's policy by the loop's state, now and whenever a cycle starts or its brief is set."""
    user_policy = source_manager.access.user_policy

    def apply_policy(event: events.Event) -> None:
        if isinstance(event, events.BriefSet | events.CycleStarted):
            brief = context.state.brief
            source_manager.access.set_policy(
                user_policy.restrict(since=context.state.cycle.since).restrict(
                    only=brief.only_sites,
                    prefer=brief.prefer_sites,
                    exclude=brief.exclude_sites,
                    since=brief.since,
                    until=brief.until,
                )
            )

    apply_policy(context.state.cycle)
    context.add_listener(apply_policy)
