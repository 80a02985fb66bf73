from email.message import EmailMessage

import compressed_rtf
import pytest

from tests.fakes.office import create_compound_file
from tests.sources.parsers.reading import read, sections, texts


def create_message(subject, body):
    message = EmailMessage()
    message["From"] = "sales@example.com"
    message["Subject"] = subject
    message.set_content(body, cte="base64")
    return message


def create_storage(strings, **children):
    streams = {f"__substg1.0_{key:04X}001F": text.encode("utf-16-le") for key, text in strings.items()}
    return {"__properties_version1.0": b"", **streams, **children}


@pytest.mark.parametrize("uri", ["file:a.eml", "file:a.txt"])
async def test_message_is_decoded_with_its_attachments(uri):
    message = create_message("Kühlgeräte", "Der Preis beträgt 7.450 €.")
    message["Date"] = "Tue, 05 Mar 2024 10:00:00 +0100"
    message.add_attachment(b"Part;Price\nFan;1280\n", "application", "octet-stream", filename="parts.csv")
    message.add_attachment(create_message("Earlier", "It was 7.000 €."))
    document = await read(uri, message.as_bytes())
    assert (document.title, document.publisher, document.date) == ("Kühlgeräte", "sales@example.com", "2024-03-05")
    assert sections(document)[1:] == [
        ("", "Der Preis beträgt 7.450 €."),
        ("Attachment: parts.csv", "Part | Price\nFan | 1280"),
        ("Attachment: unnamed.eml", "From: sales@example.com\nSubject: Earlier"),
        ("Attachment: unnamed.eml", "It was 7.000 €."),
    ]
    assert document.gaps == []


async def test_html_alternative_is_read_once_and_is_no_bot_check():
    message = create_message("Sign-in", "Verify you are human. Fee 51")
    message.add_alternative("<p>Verify you are human. Fee 5<sup>1</sup></p>", subtype="html")
    assert texts(await read("file:a.eml", message.as_bytes()))[1:] == ["Verify you are human. Fee 5¹"]


async def test_unreadable_attachments_are_reported():
    message = create_message("Offer", "Attached.")
    message.add_attachment(b"%PDF-1.4 cut", "application", "pdf", filename="offer.pdf")
    message.add_attachment(b"\x89PNG\r\n\x1a\n" + bytes(20), "image", "png", filename="plan.png")
    assert (await read("file:a.eml", message.as_bytes())).gaps == [
        "attachment offer.pdf could not be read: the PDF is damaged",
        "pictures not read: plan.png",
    ]


async def test_deeply_nested_messages_are_cut_and_reported():
    message = create_message("Innermost", "Text")
    for _ in range(12):
        outer_message = create_message("Forward", "Text")
        outer_message.add_attachment(message)
        message = outer_message
    [gap] = (await read("file:a.eml", message.as_bytes())).gaps
    assert gap.endswith("nested more than 10 levels deep")


async def test_outlook_message_is_read_with_attached_files_and_messages():
    rtf_message = create_storage({0x37: "Earlier"})
    rtf_message["__substg1.0_10090102"] = compressed_rtf.compress(rb"{\rtf1 It was 7,000.\par}")
    attachments = [
        create_storage({0x3707: "parts.csv"}, **{"__substg1.0_37010102": b"Part,Price\nFan,1280".ljust(4096, b"\n")}),
        create_storage({0x3001: "Earlier"}, **{"__substg1.0_3701000D": rtf_message}),
    ]
    tree = create_storage(
        {0x37: "Kühlgeräte", 0xC1A: "Sales", 0x5D01: "sales@example.com", 0x1000: "Delivery is on 9 April."},
        **{f"__attach_version1.0_#{index:08X}": attachment for index, attachment in enumerate(attachments)},
    )
    document = await read("file:a", create_compound_file(tree))
    assert texts(document) == [
        "From: Sales <sales@example.com>\nSubject: Kühlgeräte",
        "Delivery is on 9 April.",
        "Part | Price\nFan | 1280",
        "Subject: Earlier",
        "It was 7,000.",
    ]


async def test_truncated_message_is_reported():
    message = create_message("Offer", "Attached.")
    message.add_attachment("A line of the offer.\n" * 50, filename="offer.txt")
    assert (await read("file:a.eml", message.as_bytes()[:-200])).gaps == ["the message is truncated"]
