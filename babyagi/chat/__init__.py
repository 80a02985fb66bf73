"""Chat history and the interactive chat session."""

from babyagi.chat.conversation import ChatExchange, ChatHistory
from babyagi.chat.interface import Interface

__all__ = ["ChatExchange", "ChatHistory", "Interface"]
