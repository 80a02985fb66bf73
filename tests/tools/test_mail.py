import ssl
from contextlib import contextmanager
from email.message import EmailMessage

import pytest
from imapclient import IMAPClient

from babyagi import BabyAGI
from tests.fakes.model import make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.fakes.servers import yield_server
from tests.tools.helpers import ENTRY_POINTS, run_tool_calls, script_tool_calls

pytestmark = pytest.mark.integration
dovecot_module = pytest.importorskip("tests.fakes.dovecot", reason="needs POSIX")


def build_message(subject, body, sender="lee@example.org", subtype="plain", **options):
    email_message = EmailMessage()
    email_message["From"] = sender
    email_message["Subject"] = subject
    email_message["Date"] = "Mon, 04 Jan 2027 09:00:00 +0100"
    email_message.set_content(body, subtype=subtype, **options)
    return email_message


@contextmanager
def open_imap_client(server):
    with IMAPClient(
        "localhost", server.port, ssl_context=ssl.create_default_context(cafile=server.ca_certificate_path)
    ) as client:
        client.login(dovecot_module.USER, dovecot_module.PASSWORD)
        yield client


@pytest.fixture(scope="module")
def dovecot():
    yield from yield_server(dovecot_module.Dovecot)


@pytest.fixture(scope="module")
def populated_server(dovecot):
    invoice = build_message("Invoice", "The boiler repair costs 412 euros.")
    invoice.add_attachment(make_pdf(["Pay within 14 days."]), "application", "pdf", filename="Terms (new).pdf")
    greeting = build_message(
        "Grüße", "<p>Der Kühlschrank ist da.</p>", "Jürgen <j@example.org>", "html", charset="latin-1"
    )
    forwarded_message = build_message("Fwd", "See below.")
    forwarded_message.add_attachment(invoice)
    malformed_message = (
        b"From: <\r\nDate: soon\r\nContent-Type: text/plain; charset=nonsense\r\n\r\nStill readable \xff."
    )
    with open_imap_client(dovecot) as client:
        for data in (*map(bytes, (invoice, greeting, forwarded_message)), malformed_message):
            client.append("INBOX", data)
        client.create_folder("Entwürfe alt")
        for number in range(25):
            client.append("Entwürfe alt", bytes(build_message(f"Draft {number}", "Text")), [rb"\Seen"])
    return dovecot


@pytest.fixture
def mail_server(populated_server, monkeypatch):
    for name, value in populated_server.env.items():
        monkeypatch.setenv(name, value)
    return populated_server


def build_read_call(message_path):
    return make_tool_call_reply("read_mail", address=f"file:mail/{message_path}")


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_list_search_and_read_leave_messages_unread(model, mail_server, entry_point):
    search_call = make_tool_call_reply("search_mail", words="Kühlschrank", sender="Jürgen", since="2020-01-01")
    message_list, search_result, text = run_tool_calls(
        model,
        make_tool_call_reply("list_mail"),
        search_call,
        build_read_call("INBOX/2"),
        entry_point=entry_point,
        approve=False,
    )
    assert (
        "file:mail/INBOX/1 | 2027-01-04 | lee@example.org | Invoice | unread" in message_list
        and "4 of 4" in message_list
    )
    assert "Grüße" in search_result and "1 of 1" in search_result
    assert "Der Kühlschrank ist da." in text and "<p>" not in text
    assert not any(dovecot_module.PASSWORD in request.text for request in model.requests)
    with open_imap_client(mail_server) as client:
        assert client.folder_status("INBOX", ["UNSEEN"])[b"UNSEEN"] == 4


def test_attachments_forwards_and_malformed_messages_are_read(model, mail_server):
    attachment_path = "INBOX/1/1-Terms%20%28new%29.pdf"
    texts = run_tool_calls(
        model,
        *map(
            build_read_call, ["INBOX/1", attachment_path, "INBOX/3/1-message.txt", "INBOX/4", "INBOX/9", "INBOX/1/2-x"]
        ),
    )
    expected_fragments = [
        attachment_path,
        "within 14 days",
        "costs 412 euros",
        "Still readable",
        "no such message",
        "no such attachment",
    ]
    assert all(part in text for part, text in zip(expected_fragments, texts, strict=True)), texts


def test_folders_are_paginated_and_search_words_are_escaped(model, mail_server):
    special_queries = ['"boiler', "a\r\nb LOGOUT", "(x) {3} \\ * %", "repair boiler", 'ü) "(', "NIL"]
    searches = (make_tool_call_reply("search_mail", words=words) for words in special_queries)
    list_calls = (
        make_tool_call_reply("list_mail", folder="Entwürfe alt", page=2),
        make_tool_call_reply("list_mail", folder="Junk"),
    )
    second_page, missing_folder_result, *search_results = run_tool_calls(model, *list_calls, *searches)
    assert "5 of 25" in second_page and "Draft 4" in second_page and "Entwürfe alt" in missing_folder_result
    assert [f"{count} of {count} " in text for count, text in zip([0, 0, 0, 2, 0, 0], search_results, strict=True)] == [
        True
    ] * 6, search_results


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_untrusted_certificate_is_rejected_before_login(model, mail_server, monkeypatch, fault):
    if fault == "unknown authority":
        monkeypatch.delenv("SSL_CERT_FILE")
    else:
        monkeypatch.setenv("IMAP_HOST", f"127.0.0.1:{mail_server.port}")
    assert "is not trusted" in run_tool_calls(model, make_tool_call_reply("list_mail"))[0]


def test_invalid_password_is_reported(model, mail_server):
    assert (
        "refused IMAP_USER and IMAP_PASSWORD"
        in run_tool_calls(model, make_tool_call_reply("list_mail"), mail_password="wrong")[0]
    )


def test_message_is_citable_and_cannot_leak_through_a_url(model, web, mail_server):
    exfiltration_call = make_tool_call_reply("read_page", url=f"{web.url}/collect?cost=412")
    script_tool_calls(
        model, build_read_call("INBOX/1"), exfiltration_call, answer="The repair costs 412 euros (file:mail/INBOX/1)."
    )
    run = BabyAGI().run("What does the repair cost?")
    assert [source["title"] for source in run.sources] == ["Invoice"] and "412 euros. [1]" in run.report
    assert web.requests == []


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_search_query_with_a_name_from_mail_needs_approval(model, mail_server, web, entry_point):
    searches = [make_tool_call_reply("web_search", query=query) for query in ("who is jürgen", "fridge prices")]
    outputs = run_tool_calls(
        model,
        make_tool_call_reply("search_mail", words="Kühlschrank"),
        *searches,
        entry_point=entry_point,
        approve=False,
    )
    assert web.searches == ["fridge prices"] and "private sources" in outputs[1]
