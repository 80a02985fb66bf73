"""Renders a report as HTML."""

from babyagi.export.html.body import render_body, render_markdown, render_result

__all__ = ["render_body", "render_markdown", "render_result"]
