"""Report generation from task results."""

from babyagi.chains.report.chain import ReportChain
from babyagi.chains.report.stream import TextCallback, TextStream

__all__ = ["ReportChain", "TextCallback", "TextStream"]
