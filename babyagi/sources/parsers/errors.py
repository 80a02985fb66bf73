"""Exceptions for content that cannot be parsed."""

from babyagi.errors import ToolError


class UnreadableContentError(ToolError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"could not read: {reason}")
        self.reason = reason


class JavaScriptRequiredError(UnreadableContentError):
    """A page that has no content until a browser runs its JavaScript."""
