"""Uploading files and attaching them to runs, through the API."""

import tempfile
from pathlib import Path

import pytest

from babyagi.journal import Journal
from babyagi.service import uploads
from tests.server.scenarios import BlockedTasks, script_research


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(directory := tmp_path_factory.mktemp("temporary")))
    return directory


def send_upload(service, name, content=b"Text"):
    return service.post("/v1/uploads", params={"name": name}, content=content)


def upload_file(service, name, content=b"Text"):
    return send_upload(service, name, content).raise_for_status().json()["id"]


def list_blobs(service):
    with Journal.open(service.settings.home) as journal:
        return [journal.get_blob(key) for key in journal.list_blob_keys()]


def test_attachments_reach_only_their_run_and_are_deleted_with_it(service_factory, model, temporary_directory):
    Path("shared").mkdir()
    Path("shared/common.txt").write_text("Every mill has wheels.")
    script_research(model, "Counted.")
    service = service_factory(files=["shared"])
    run = service.start_run("Mills", uploads=[upload_file(service, "mill.txt", b"The north mill has 12 wheels.")])
    assert [file["name"] for file in service.wait_for_end(run)["attachments"]] == ["mill.txt"]
    prompt = model.get_requests("execute")[-1].text
    assert "12 wheels" in prompt and "file:mill.txt" in prompt and "file:common.txt" in prompt

    second_id = upload_file(service, "MILL.txt", b"The south mill has 31 wheels.")
    service.post(f"{run}/follow-ups", json={"text": "And the south?", "uploads": [second_id]}).raise_for_status()
    detail = service.wait_for_run(run, lambda detail: detail["reports"] == 2 and detail["status"] == "finished")
    assert [file["name"] for file in detail["attachments"]] == ["mill.txt", "MILL-2.txt"]
    assert "31 wheels" in model.get_requests("execute")[-1].text
    assert not list(temporary_directory.glob("babyagi-attachments-*"))

    service.wait_for_end(service.start_run("Mills"))
    assert "north" not in model.get_requests("execute")[-1].text
    assert service.post("/v1/runs", json={"objective": "Mills", "uploads": [second_id]}).status_code == 404
    assert len(service.get("/v1/runs").json()) == 2
    assert any(b"north" in blob for blob in list_blobs(service))
    service.delete(run).raise_for_status()
    assert not any(b"north" in blob or b"south" in blob for blob in list_blobs(service))


@pytest.mark.parametrize(
    ("client_name", "expected_name"),
    [
        ("../../notes.txt", "notes.txt"),
        ("C:\\Users\\me\\Q3 (final).xlsx", "Q3 (final).xlsx"),
        (".hidden.md", "hidden.md"),
        ("CON.txt", "_CON.txt"),
        ("~$lock.docx", "_~$lock.docx"),
        ("a\0b:c\u202e.pdf", "a_b_c_.pdf"),
        ("報" * 200 + ".pdf", "報" * 60 + ".pdf"),
    ],
)
def test_client_name_is_reduced_to_a_file_name(client_name, expected_name):
    assert uploads.sanitize_file_name(client_name) == expected_name


def test_invalid_uploads_are_refused_and_unattached_ones_expire(service, monkeypatch):
    for name, content, expected_text in [("..", b"x", "file name"), (".env", b"x", "protected"), ("a", b"", "empty")]:
        response = send_upload(service, name, content)
        assert response.status_code == 422 and expected_text in response.json()["detail"]
    service.delete(f"/v1/uploads/{upload_file(service, 'large.txt', b'x' * 26_000_000)}").raise_for_status()
    upload_file(service, "old.txt", b"Old")
    monkeypatch.setattr(uploads, "MAX_UNATTACHED_BYTES", 5)
    assert send_upload(service, "new.txt", b"New").status_code == 429
    monkeypatch.setattr(uploads, "UNATTACHED_TTL_SECONDS", 0)
    upload_file(service, "new.txt", b"New")
    assert list_blobs(service) == [b"New"]


def test_refused_follow_up_leaves_no_question_or_attachment(service_factory, model):
    BlockedTasks(model, "B")
    service = service_factory(max_runs=1)
    service.wait_for_end(run := service.start_run())
    scenario = BlockedTasks(model, "A")
    other_run = service.start_run("Other")
    request = {"text": "First?", "uploads": [upload_file(service, "a.txt")]}
    assert service.post(f"{run}/follow-ups", json=request).status_code == 429
    scenario.release_event.set()
    service.wait_for_end(other_run)
    service.post(f"{run}/follow-ups", json={"text": "Second?"}).raise_for_status()
    detail = service.wait_for_end(run)
    assert (detail["reports"], detail["attachments"]) == (2, [])
    assert service.get(f"{run}/report").json()["question"] == "Second?"
