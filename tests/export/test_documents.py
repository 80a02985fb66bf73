"""Word and PDF files."""

import zipfile
from dataclasses import replace
from functools import partial
from io import BytesIO

import docx
import pypdfium2
import pytest
import typst

from babyagi.errors import ExportError
from babyagi.export import export_report
from babyagi.reports import Reference, Report
from tests.export.samples import MARKUP_TEXTS, SQL, URL, create_markup_report, create_memo, create_png, format_table


def open_word(report):
    return docx.Document(BytesIO(export_report(report, "docx").data))


def open_pdf(report):
    return pypdfium2.PdfDocument(export_report(report, "pdf").data)


def read_text(report, format_name):
    if format_name == "docx":
        return " ".join(paragraph.text for paragraph in open_word(report).element.xpath("//w:p"))
    return " ".join(word for page in open_pdf(report) for word in page.get_textpage().get_text_range().split())


def count_images(report, format_name):
    if format_name == "docx":
        return len(open_word(report).inline_shapes)
    return sum(isinstance(each, pypdfium2.PdfImage) for page in open_pdf(report) for each in page.get_objects())


@pytest.fixture
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(typst, "Fonts", partial(typst.Fonts, include_system_fonts=False))


def test_word_uses_styles_numbering_and_links():
    document = open_word(create_memo())
    paragraphs = {paragraph.text: paragraph for paragraph in document.paragraphs}
    assert [paragraphs[text].style.name for text in ("Supplier memo", "Next steps")] == ["Title", "Heading 1"]
    assert paragraphs["Ask for prices.csv"]._p.xpath(".//w:ilvl/@w:val") == ["1"]
    assert [cell.text for cell in document.tables[0].rows[1].cells][:2] == ["Acme", "1,200 [1]"]
    anchors = set(document.element.xpath("//w:hyperlink/@w:anchor"))
    assert anchors == set(document.element.xpath("//w:bookmarkStart/@w:name")) == {"source_1", "source_2"}
    urls = {link.address for paragraph in document.paragraphs for link in paragraph.hyperlinks}
    assert urls == {"", URL, "https://acme.example/terms"}


def test_pdf_has_an_outline_and_links():
    data = export_report(create_memo(), "pdf").data
    assert [entry.get_title() for entry in pypdfium2.PdfDocument(data).get_toc()] == ["Next steps", "Sources"]
    assert URL.encode() in data


@pytest.mark.parametrize("format_name", ["docx", "pdf"])
class TestEachFormat:
    def test_status_warnings_and_sql_are_shown(self, format_name):
        text = read_text(replace(create_memo(), status="partial", stop_text="the budget is spent"), format_name)
        assert "Partial: the budget is spent · $0.2500" in text
        assert "not in source" in text
        assert SQL in text

    @pytest.mark.parametrize("text", MARKUP_TEXTS)
    def test_text_is_not_markup(self, format_name, text):
        assert f"{text} [1]" in read_text(create_markup_report(text), format_name)

    def test_control_characters_are_removed(self, format_name):
        report = Report("T\x00itle", "a\x0bb&#12;c\ud800d [1]", [Reference(1, "file:a\x1b", "x\x07y")])
        assert "abcd [1]" in read_text(report, format_name)

    def test_only_the_runs_images_are_embedded(self, format_name, tmp_path):
        (path := tmp_path / "private.png").write_bytes(create_png())
        images = {"a.png": create_png(), "b.webp": create_png("red", "WEBP"), "broken.png": b"\x89PNG"}
        report = Report("Title", f"![a](a.png) ![local]({path}) ![remote](https://e.example/a.png)", images=images)
        assert count_images(report, format_name) == 2
        assert "broken.png" in export_report(report, format_name).warnings[0]

    def test_wide_table_is_split_and_keeps_every_cell(self, format_name):
        headers = ["Vendor", *(f"Property{index}" for index in range(30))]
        report = Report("Title", format_table(headers, [["Acme", *(f"value{index}x" for index in range(30))]]))
        text = read_text(report, format_name)
        assert all(f"value{index}x" in text for index in range(30))
        assert text.count("Acme") == text.count("Vendor") > 1

    @pytest.mark.parametrize(
        "body", ["", "#", "-\n-", ">", "| a |\n|---|", "- | a |\n  |---|\n  | b |", "> " * 99 + "a"]
    )
    def test_degenerate_markdown(self, format_name, body):
        assert export_report(Report("Title", body), format_name).data[:2] in (b"PK", b"%P")


def test_word_marks_right_to_left_text():
    document = open_word(Report("Title", "تأسست شركة Acme في أوسلو.\n\n" + format_table(["الاسم"], [["أكمي"]])))
    assert document.element.xpath("//w:p[w:pPr/w:bidi]//w:r[not(w:rPr/w:rtl)]/w:t/text()") == [" Acme "]
    assert document.element.xpath("//w:bidiVisual")


def test_word_links_only_to_web_addresses():
    data = export_report(Report("Title", "[a](file:///etc/passwd) [b](//host/share) [c](ms-word:x)"), "docx").data
    assert b"External" not in zipfile.ZipFile(BytesIO(data)).read("word/_rels/document.xml.rels")


def test_pdf_is_refused_without_a_font_for_its_script(no_system_fonts):
    with pytest.raises(ExportError, match="no font for Thai text"):
        export_report(Report("Title", "บริษัทก่อตั้งขึ้นที่ออสโล"), "pdf")


def test_pdf_names_a_few_characters_that_have_no_font(no_system_fonts):
    report = Report("Title", "The supplier (บริษัท) was founded in Oslo, and sells its pumps in forty countries.")
    assert "no font for Thai text" in export_report(report, "pdf").warnings[0]
    assert "The supplier ([no font]) was" in read_text(report, "pdf")


@pytest.mark.integration
@pytest.mark.parametrize("text", ["公司成立于奥斯陆", "회사는 오슬로", "تأسست الشركة", "कंपनी की स्थापना", "บริษัทก่อตั้ง"])
def test_pdf_uses_installed_fonts(text):
    report = Report("Title", text)
    assert not export_report(report, "pdf").warnings
    assert text[0] in read_text(report, "pdf")
