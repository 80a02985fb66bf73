"""Stores task results in the journal and in Chroma, and recalls them by semantic similarity."""

from babyagi.journal.memories import MemoryRecord
from babyagi.memory.admin import ForgetResult, forget, list_memories, search_memories
from babyagi.memory.base import Memory
from babyagi.memory.factory import open_memory
from babyagi.memory.local_index import purge_index
from babyagi.memory.vectorstore import VectorStoreMemory

__all__ = [
    "ForgetResult",
    "Memory",
    "MemoryRecord",
    "VectorStoreMemory",
    "forget",
    "list_memories",
    "open_memory",
    "purge_index",
    "search_memories",
]
