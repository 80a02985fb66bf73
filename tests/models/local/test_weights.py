import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_url

from babyagi.errors import SettingsError
from babyagi.models.local.weights import resolve_weights
from tests.fakes.real_models import find_free_port, ignore_progress
from tests.models.local import tiny_llama
from tests.models.local.http_helpers import serve_handler

COMMIT = "a" * 40


def set_hub_endpoint(host, monkeypatch):
    """Apply the effect of HF_ENDPOINT, which the library reads only at import."""
    url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, f"http://{host}")
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
    monkeypatch.setattr(constants, "ENDPOINT", f"http://{host}")
    assert hf_hub_url("acme/tiny", "config.json").startswith(f"http://{host}/")


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A fake Hugging Face that serves `hub.directory` as the repository acme/tiny."""
    hub = SimpleNamespace(directory=tmp_path / "repository", requests=[], downloads=[])
    hub.directory.mkdir()

    def handle_request(method, path, body):
        hub.requests.append(path)
        if path == "/api/models/acme/tiny":
            files = [file.relative_to(hub.directory).as_posix() for file in hub.directory.rglob("*") if file.is_file()]
            return 200, {"id": "acme/tiny", "siblings": [{"rfilename": file} for file in files]}, {}
        if path.startswith("/acme/tiny/resolve/"):
            name = path.split("/", 5)[5]
            data = (hub.directory / name).read_bytes()
            hub.downloads += [name] * (method == "GET")
            return 200, data, {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": COMMIT}
        return (
            (403, {}, {"X-Error-Code": "GatedRepo"}) if "gated" in path else (404, {}, {"X-Error-Code": "RepoNotFound"})
        )

    with serve_handler(handle_request) as host:
        set_hub_endpoint(host, monkeypatch)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub


def list_cached_files(cache_directory):
    return [file for file in cache_directory.rglob("*") if file.is_file() and file.suffix != ".lock"]


def add_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(name)


def test_repository_is_downloaded_converted_and_cached(hub, cache_directory, capfd):
    tiny_llama.write_model(hub.directory, shards=2)
    size = sum(file.stat().st_size for file in hub.directory.iterdir())
    add_files(hub.directory, "pytorch_model.bin", "onnx/config.json")
    reports = []

    weights = resolve_weights(
        "acme/tiny", cache_directory, lambda *report: reports.append((*report, len(hub.downloads)))
    )

    download_reports = [report[1:] for report in reports if report[0].startswith("Downloading acme/tiny (")]
    assert download_reports[0] == (0, size, 0) and download_reports[-1] == (size, size, 5)
    assert download_reports == sorted(download_reports)
    assert reports[-1][0] == "Converting acme/tiny" and reports[-1][1] == reports[-1][2]
    assert list_cached_files(cache_directory) == [weights.model]
    assert capfd.readouterr() == ("", "")

    hub.requests.clear()
    assert resolve_weights("acme/tiny", cache_directory, pytest.fail) == weights
    assert not hub.requests


def test_concurrent_callers_download_once(hub, cache_directory):
    tiny_llama.write_model(hub.directory)
    with ThreadPoolExecutor() as pool:
        assert (
            len(set(pool.map(lambda _: resolve_weights("acme/tiny", cache_directory, ignore_progress), range(3)))) == 1
        )
    assert hub.downloads.count("model.safetensors") == 1


def test_interrupted_conversion_is_cleaned_up_and_repeated(tmp_path, cache_directory):
    name = str(tiny_llama.write_model(tmp_path / "llama"))

    def interrupt_halfway(label, bytes_done, total_bytes):
        if bytes_done > total_bytes / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        resolve_weights(name, cache_directory, interrupt_halfway)
    assert not list_cached_files(cache_directory)
    reference_weights = resolve_weights(name, tmp_path / "other", ignore_progress)
    assert (
        resolve_weights(name, cache_directory, ignore_progress).model.read_bytes()
        == reference_weights.model.read_bytes()
    )


def test_directory_is_reconverted_only_after_change(tmp_path, cache_directory):
    name = str(tiny_llama.write_model(tmp_path / "llama"))
    first_weights = resolve_weights(name, cache_directory, ignore_progress)
    assert resolve_weights(name, cache_directory, pytest.fail) == first_weights
    tiny_llama.write_model(tmp_path / "llama", dtype="F32")
    assert resolve_weights(name, cache_directory, ignore_progress) != first_weights


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("acme/tiny", ["t-Q4_K_M.gguf"]),
        ("acme/tiny:f16", ["t.F16.gguf"]),
        ("acme/tiny:Q2_K", ["t-Q2_K.gguf"]),
        ("acme/tiny:Q8_0", ["Q8_0/t-00001-of-00002.gguf", "Q8_0/t-00002-of-00002.gguf"]),
    ],
)
def test_one_quantization_is_downloaded_with_shards_and_projector(hub, cache_directory, name, files):
    add_files(hub.directory, *files, "t-BF16.gguf", "t-Q2_K_L.gguf", "t-Q4_K_M.gguf", "mmproj-F16.gguf")
    weights = resolve_weights(name, cache_directory, ignore_progress)
    assert hub.downloads == [*files, "mmproj-F16.gguf"]
    assert (weights.model.read_text(), weights.projector.read_text()) == (files[0], "mmproj-F16.gguf")


def test_local_gguf_is_not_copied(tmp_path, cache_directory):
    add_files(tmp_path, "mine.gguf")
    for name in (tmp_path / "mine.gguf", tmp_path):
        assert resolve_weights(str(name), cache_directory, pytest.fail).model.samefile(tmp_path / "mine.gguf")
    assert not cache_directory.exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("acme/absent", "nor a model on Hugging Face"),
        ("acme/gated", "accept its terms"),
        ("acme/tiny:Q5_0", r"no Q5_0 file. It has t-Q8_0\.gguf"),
        ("models/typo.gguf", "no model file"),
        ("", "no model file"),
    ],
)
def test_invalid_model_name_raises_with_cause(hub, cache_directory, name, cause):
    add_files(hub.directory, "t-Q8_0.gguf")
    with pytest.raises(SettingsError, match=cause):
        resolve_weights(name, cache_directory, ignore_progress)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "gpt2"}, "architecture is gpt2"),
        ({"quantization_config": {}}, "already quantized"),
        ({"rope_scaling": {"type": "dynamic"}}, "dynamic"),
    ],
)
def test_unsupported_model_is_rejected_before_weights_download(hub, cache_directory, settings, cause):
    tiny_llama.write_model(hub.directory, **settings)
    with pytest.raises(SettingsError, match=cause):
        resolve_weights("acme/tiny", cache_directory, ignore_progress)
    assert hub.downloads == ["config.json"]


@pytest.mark.parametrize(
    ("file", "corrupt", "cause"),
    [
        ("model.safetensors", lambda data: data[:-10], "cut short"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "not a safetensors file"),
        ("config.json", lambda data: data[:-10], "config.json is not JSON"),
        ("config.json", lambda data: data.replace(b"hidden_size", b"width"), "hidden_size"),
        ("tokenizer.json", lambda data: data.replace(b"ByteLevel", b"Whitespace"), "splits text"),
    ],
)
def test_corrupt_model_directory_is_rejected_with_cause(tmp_path, cache_directory, file, corrupt, cause):
    directory = tiny_llama.write_model(tmp_path / "llama")
    (directory / file).write_bytes(corrupt((directory / file).read_bytes()))
    with pytest.raises(SettingsError, match=cause):
        resolve_weights(str(directory), cache_directory, ignore_progress)


def test_missing_shard_is_detected_before_caching(tmp_path, cache_directory):
    directory = tiny_llama.write_model(tmp_path / "llama", shards=3)
    (directory / "model-00002-of-00003.safetensors").unlink()
    with pytest.raises(SettingsError, match="2 of its 3"):
        resolve_weights(str(directory), cache_directory, ignore_progress)


def test_insufficient_disk_space_is_detected_before_download(hub, cache_directory, monkeypatch):
    tiny_llama.write_model(hub.directory)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(SettingsError, match="disk space"):
        resolve_weights("acme/tiny", cache_directory, ignore_progress)
    assert not hub.downloads


def test_unreachable_hub_raises_network_error(hub, cache_directory, monkeypatch):
    set_hub_endpoint(f"127.0.0.1:{find_free_port()}", monkeypatch)
    with pytest.raises(SettingsError, match="cannot be reached"):
        resolve_weights("acme/tiny", cache_directory, ignore_progress)
