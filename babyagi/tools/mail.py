"""The tools that list, search and read mail. Each message is a citable source with the URI file:mail/FOLDER/UID."""

import datetime
import re
from dataclasses import replace
from email.message import EmailMessage
from urllib.parse import quote, unquote

from langchain_core.tools import BaseTool

from babyagi.concurrency import run_in_thread
from babyagi.documents import Document, Passage
from babyagi.errors import ToolError
from babyagi.run import get_current_run
from babyagi.settings import Settings
from babyagi.sources import parsers
from babyagi.sources.manager import SourceManager
from babyagi.sources.pages import convert_parser_errors
from babyagi.sources.parsers.mail import Attachment, list_attachments, load_message, parse_headers, parse_message
from babyagi.sources.urls import make_file_uri
from babyagi.text import collapse_whitespace, wrap_in_tag
from babyagi.tools.base import create_builtin_tool
from babyagi.tools.excerpts import abbreviate_text
from babyagi.tools.imap import Mailbox, open_mailbox
from babyagi.tools.retrieval import ContentAndArtifact, read_first_part

PAGE_SIZE = 20
MAX_SEARCH_WORD_COUNT = 12
MAIL_URI_PATTERN = re.compile(r"(?:file:)?mail/([^/]+)/(\d{1,10})(?:/(\d{1,4})-.*)?")


def create_mail_tools(settings: Settings, source_manager: SourceManager) -> list[BaseTool]:
    mail = _MailTools(settings, source_manager)
    return [create_builtin_tool(tool, "reads") for tool in (mail.list_mail, mail.search_mail, mail.read_mail)]


class _MailTools:
    def __init__(self, settings: Settings, source_manager: SourceManager) -> None:
        self._settings = settings
        self._source_manager = source_manager

    async def list_mail(self, folder: str = "INBOX", unread: bool = False, page: int = 1) -> ContentAndArtifact:
        """The user's newest messages."""
        return await self._list_messages(folder, page, [], "", None, unread)

    async def search_mail(
        self, words: str = "", sender: str = "", since: datetime.date | None = None, folder: str = "", page: int = 1
    ) -> ContentAndArtifact:
        """Messages with all these words, newest first."""
        if len(search_words := words.replace("\0", " ").split()) > MAX_SEARCH_WORD_COUNT:
            raise ToolError(f"Use at most {MAX_SEARCH_WORD_COUNT} words.")
        return await self._list_messages(
            folder, page, search_words, collapse_whitespace(sender.replace("\0", " ")), since, False
        )

    async def read_mail(self, address: str) -> ContentAndArtifact:
        """A message or an attachment, by its file:mail/ address."""
        if not (uri_match := MAIL_URI_PATTERN.fullmatch(address.strip())):
            raise ToolError("Give an address from list_mail or search_mail, such as file:mail/INBOX/12.")
        folder = unquote(uri_match[1])
        uid = int(uri_match[2])

        def fetch_message() -> EmailMessage:
            with open_mailbox(self._settings) as mailbox:
                mailbox.select_folder(folder)
                return load_message(mailbox.fetch_message(uid))

        get_current_run().mark_private()
        message = await run_in_thread(fetch_message)
        address = _build_mail_uri(folder, uid)
        attachments = _index_attachments(address, message)
        if not uri_match[3]:
            await self._source_manager.add_document(await _build_message_document(address, message, list(attachments)))
        elif 0 < int(uri_match[3]) <= len(attachments):
            address, attachment = list(attachments.items())[int(uri_match[3]) - 1]
            await self._source_manager.add_file(address, attachment.data)
        else:
            raise ToolError("The message has no such attachment.")
        return await read_first_part(self._source_manager, address)

    async def _list_messages(
        self, folder: str, page: int, words: list[str], sender: str, since: datetime.date | None, unread_only: bool
    ) -> ContentAndArtifact:
        def search_mailbox(mailbox: Mailbox) -> tuple[list[tuple[Document, bool]], str]:
            mailbox.select_folder(folder_name := folder or mailbox.find_all_mail_folder())
            uids = mailbox.search_messages(words, sender, since, unread_only)[::-1]
            headers = mailbox.fetch_headers(uids[(max(page, 1) - 1) * PAGE_SIZE :][:PAGE_SIZE])
            messages = [
                (parse_headers(_build_mail_uri(folder_name, uid), load_message(data)), is_unread)
                for uid, (data, is_unread) in sorted(headers.items(), reverse=True)
            ]
            other_folders = (
                abbreviate_text(
                    ", ".join(other_folder for other_folder in mailbox.list_folders() if other_folder != folder_name),
                    400,
                )
                or "none"
            )
            return (
                messages,
                f"{len(messages)} of {len(uids)} messages in {folder_name}. Other folders: {other_folders}.",
            )

        def connect_and_search() -> tuple[list[tuple[Document, bool]], str]:
            with open_mailbox(self._settings) as mailbox:
                return search_mailbox(mailbox)

        get_current_run().mark_private()
        messages, summary = await run_in_thread(connect_and_search)
        lines = []
        for document, is_unread in messages:
            if await self._source_manager.get_document(document.address) is None:
                await self._source_manager.add_document(
                    replace(
                        document,
                        passages=document.passages or [Passage("(no headers)")],
                        gaps=["only its headers: read_mail has the rest"],
                    )
                )
            metadata = [
                document.address,
                document.date,
                abbreviate_text(document.publisher, 80),
                abbreviate_text(document.title, 150),
            ]
            lines.append(" | ".join(filter(None, [*metadata, "unread" * is_unread])))
        return wrap_in_tag("sources", "\n".join([*lines, summary])), {"shown": []}


def _build_mail_uri(folder: str, uid: int) -> str:
    return f"file:mail/{quote(folder, safe='')}/{uid}"


def _index_attachments(uri: str, message: EmailMessage) -> dict[str, Attachment]:
    return {
        f"{uri}/{number}-{make_file_uri(attachment.name).removeprefix('file:')}": attachment
        for number, attachment in enumerate(list_attachments(message), 1)
    }


async def _build_message_document(uri: str, message: EmailMessage, attachment_uris: list[str]) -> Document:
    with convert_parser_errors():
        document = await parse_message(uri, message, parsers.parse)
    # After the headers, so that the first part of a long message lists the attachments.
    document.passages[1:1] = [Passage(f"Attachment: {attachment_uri}") for attachment_uri in attachment_uris]
    return replace(document, passages=document.passages or [Passage("(empty message)")])
