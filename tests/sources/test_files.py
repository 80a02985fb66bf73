import re

import pytest

from babyagi.errors import SettingsError, ToolError
from babyagi.events import Progress
from babyagi.journal import Journal
from babyagi.sources.manager import prune_index
from babyagi.text import count_tokens
from tests.fakes.pdf import make_pdf
from tests.sources.test_manager import make_paragraphs

CLAUSE = "Either party may terminate with ninety days of notice."


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def get_indexing_progress(harness):
    return max((event.done for event in harness.events if isinstance(event, Progress)), default=0)


async def test_files_are_described_searched_and_cited_by_page(open_harness, input_directory):
    (input_directory / "Lease (signed).pdf").write_bytes(make_pdf(["The rent is due monthly.", "", CLAUSE]))
    (input_directory / "photo.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    lease_uri = "file:Lease%20%28signed%29.pdf"
    image_error = "it is an image of a kind that models cannot see"
    async with open_harness(files=[input_directory]) as harness:
        sources = harness.sources
        assert harness.run.is_private
        assert sources.file_uris == [lease_uri]
        assert sources.failures == {"file:photo.heic": image_error}
        assert (
            sources.describe_files(500) == f"{lease_uri} (3 pages, 1 part)\nfile:photo.heic (unreadable: {image_error})"
        )
        assert f"Source: {lease_uri}#page=3" in await harness.call_tool("search_files", "terminate")
        for uri_variant in (f"{lease_uri}#page=3", "file:Lease (signed).pdf", "Lease (signed).pdf"):
            assert CLAUSE in await harness.call_tool("read_page", uri_variant)
            assert (await sources.get_document(uri_variant)).address == lease_uri
        assert re.fullmatch(
            r"Lease \(signed\).pdf: read, with omissions \(.*2.*scan.*\)", sources.describe_coverage()[0]
        )
        with pytest.raises(ToolError, match=image_error):
            await harness.call_tool("read_page", "file:photo.heic")


async def test_only_input_files_can_be_read(open_harness, input_directory, tmp_path):
    (input_directory / "a.txt").write_text(CLAUSE)
    (input_directory / ".env").write_text("KEY=1")
    (tmp_path / "other.txt").write_text("Private.")
    async with open_harness(files=[input_directory]) as harness:
        for uri in ("file:../other.txt", (tmp_path / "other.txt").as_uri(), "file:.env"):
            with pytest.raises(ToolError, match="not among the user's files"):
                await harness.call_tool("read_page", uri)


async def test_missing_path_raises_settings_error(open_harness, input_directory):
    with pytest.raises(SettingsError, match=r"--files names .*gone"):
        async with open_harness(files=[input_directory / "gone"]):
            pass


async def test_coverage_and_parts_survive_a_resume(open_harness, input_directory):
    for name in "abc":
        (input_directory / f"{name}.txt").write_text("\n\n".join(make_paragraphs(1 if name == "a" else 20, name)))
    async with open_harness(files=[input_directory], part_tokens=1000) as harness:
        description = harness.sources.describe_files(500)
        part_count = re.search(r"b.txt \((\d+) parts", description)[1]
        await harness.call_tool("read_page", "file:a.txt")
        for part in (1, 2, 4):
            assert f"Part {part} of {part_count}" in await harness.call_tool("read_page", "file:b.txt", part=part)
        assert harness.sources.describe_coverage()[2] == "c.txt: not read"
    async with open_harness(files=[input_directory], part_tokens=4000) as harness:
        assert harness.sources.tracker.has_requested_sources and harness.sources.tracker.has_found_sources
        assert harness.sources.describe_files(500) == description
        await harness.call_tool("search_files", "w19x1")
        assert harness.sources.describe_coverage() == [
            "a.txt: read whole",
            f"b.txt: read parts 1-2, 4-5 of {part_count}",
            f"c.txt: read part 5 of {part_count}",
        ]


async def test_many_files_are_indexed_once_and_summarised(open_harness, input_directory, tmp_path):
    for index in range(250):
        (input_directory / f"{index:03}.txt").write_text(CLAUSE if index == 217 else f"Minutes of meeting {index}.")
    (input_directory / "empty.txt").write_text("")
    async with open_harness("first", files=[input_directory]) as harness:
        full_progress = get_indexing_progress(harness)
    (input_directory / "empty.txt").unlink()
    (input_directory / "005.txt").write_text("The zebra has changed.")
    async with open_harness("second", files=[input_directory]) as harness:
        assert round(251 * get_indexing_progress(harness) / full_progress) == 1
        assert f"Source: file:217.txt\n{CLAUSE}" in await harness.call_tool("search_files", "notice to terminate")
        assert "zebra" in await harness.call_tool("search_files", "zebra")
        description = harness.sources.describe_files(200)
        assert count_tokens(description) <= 200
        assert f"and {251 - len(description.splitlines())} more files" in description
        assert sorted(harness.sources.describe_coverage()) == ["2 files: read whole", "248 files: searched only"]
    (tmp_path / "home/passages.sqlite3").write_bytes(b"damaged" * 999)
    async with open_harness("second", files=[input_directory]) as harness:
        assert CLAUSE in await harness.call_tool("search_files", "terminate")


async def test_file_text_is_deleted_with_the_last_run_that_used_it(open_harness, input_directory, tmp_path):
    (input_directory / "a.txt").write_text("The password is quokka7731.")
    for run in ("first", "second"):
        async with open_harness(run, files=[input_directory]):
            pass

    def delete_run_and_find_copies(run):
        with Journal.open(tmp_path / "home") as journal:
            journal.delete_runs(run)
            prune_index(journal)
        files = filter(lambda path: path.is_file(), (tmp_path / "home").iterdir())
        return sorted(path.name for path in files if b"quokka" in path.read_bytes())

    assert delete_run_and_find_copies("first") == ["journal.sqlite3", "passages.sqlite3"]
    assert delete_run_and_find_copies("second") == []
