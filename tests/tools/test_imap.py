import socketserver
import threading
from contextlib import contextmanager

from imapclient import IMAPClient

from babyagi.tools.imap import Mailbox

GMAIL_RESPONSES = {
    "CAPABILITY": "CAPABILITY IMAP4rev1 X-GM-EXT-1",
    'UID SEARCH X-GM-RAW "has:attachment boiler"': "SEARCH 7 2",
    "UID SEARCH UNSEEN": "SEARCH 7 8",
    "UID SEARCH ALL": "SEARCH" + " 123456" * 200_000,  # A longer line than imaplib reads.
    "LOGOUT": "BYE",
}


class LargeGmailHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"* PREAUTH\r\n")
        for line in self.rfile:
            tag, command = line.decode().strip().split(" ", 1)
            self.wfile.write(f"* {GMAIL_RESPONSES.get(command, '1 EXISTS')}\r\n{tag} OK Done\r\n".encode())


class NetEaseHandler(socketserver.StreamRequestHandler):
    """Rejects EXAMINE until the client has sent ID."""

    def handle(self):
        self.wfile.write(b"* PREAUTH\r\n")
        responses = {"CAPABILITY": "CAPABILITY IMAP4rev1 ID", "ID": "ID NIL", "UID": "SEARCH 4", "LOGOUT": "BYE"}
        has_id = False
        for line in self.rfile:
            tag, command, *_ = line.decode().split()
            has_id |= command == "ID"
            status = "NO EXAMINE Unsafe Login" if command == "EXAMINE" and not has_id else "OK Done"
            self.wfile.write(f"* {responses.get(command, '1 EXISTS')}\r\n{tag} {status}\r\n".encode())


@contextmanager
def open_inbox(handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with IMAPClient(*server.server_address, ssl=False, timeout=5) as client:
            mailbox = Mailbox(client)
            mailbox.select_folder("INBOX")
            yield mailbox


def test_gmail_search_uses_raw_syntax_without_listing_all_messages():
    with open_inbox(LargeGmailHandler) as mailbox:
        assert mailbox.search_messages(["has:attachment", "boiler"], "", None, False) == [2, 7]
        assert mailbox.search_messages(["has:attachment", "boiler"], "", None, True) == [7]


def test_id_command_is_sent_before_selecting_a_folder():
    with open_inbox(NetEaseHandler) as mailbox:
        assert mailbox.search_messages([], "", None, False) == [4]
