"""The journal: the database that is the source of truth for runs. All indexes can be rebuilt from it."""

from babyagi.journal.database import Database
from babyagi.journal.journal import InboxMessage, Journal, RunRecord, RunStillActiveError
from babyagi.journal.writer import JournalWriter

__all__ = ["Database", "InboxMessage", "Journal", "JournalWriter", "RunRecord", "RunStillActiveError"]
