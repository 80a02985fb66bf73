import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import numpy as np
import psutil
import pytest

from babyagi.errors import SettingsError
from babyagi.models.local import embedded
from tests.fakes.real_models import MODEL_CACHE_DIRECTORY, SMALLEST_MODEL, ignore_progress, is_reachable
from tests.fakes.servers import wait_until
from tests.models.local import tiny_llama
from tests.models.local.http_helpers import post_json, send_chat

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 64,
}
PARENT_SCRIPT = """
import signal, sys, threading
from pathlib import Path
from babyagi.models.local import embedded
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
options = {"cache_directory": Path(sys.argv[2]), "context_window": None, "on_progress": lambda *_: None}
print(embedded.start_server(sys.argv[1], **options).base_url, flush=True)
reader = threading.Thread(target=sys.stdin.read)
reader.start()
while reader.is_alive():  # A blocking read would defer the handler of a signal that arrives just before it.
    reader.join(0.05)
"""


def find_server_processes(parent_pid=None):
    return {
        child for child in psutil.Process(parent_pid).children(recursive=True) if "server.py" in get_command_line(child)
    }


def get_command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@pytest.fixture
def server_factory(tmp_path):
    existing_servers = find_server_processes()
    yield lambda name, context_window=None: embedded.start_server(
        str(name), cache_directory=tmp_path / "cache", context_window=context_window, on_progress=ignore_progress
    )
    for server in find_server_processes() - existing_servers:
        server.kill()


@pytest.mark.parametrize(
    ("settings", "rope_factors"),
    [
        ({"dtype": "BF16"}, 1),
        ({"dtype": "F16", "shards": 3, "rope_scaling": {"type": "linear", "factor": 4}}, 4),
        ({"dtype": "F32", "rope_parameters": LLAMA3_ROPE}, np.array([1, 1, 2.7, 8, 8, 8, 8, 8])),
    ],
)
def test_converted_model_matches_reference_logprobs(server_factory, tmp_path, settings, rope_factors):
    endpoint = server_factory(tiny_llama.write_model(tmp_path / "llama", **settings))
    tokens = list(range(10, 250, 5))

    reply = post_json(endpoint, "/completion", prompt=tokens, n_predict=1, n_probs=20, grammar='root ::= "a"')

    expected = tiny_llama.compute_next_token_logprobs(tokens, rope_factors)
    top_tokens = reply["completion_probabilities"][0]["top_logprobs"]
    assert [token["logprob"] for token in top_tokens] == pytest.approx(
        expected[[entry["id"] for entry in top_tokens]], abs=0.15
    )


@pytest.mark.parametrize(("sentencepiece", "expected_tokens"), [(False, ["a", "bc"]), (True, ["▁", "a", "bc"])])
def test_tokenization_follows_merge_order(server_factory, tmp_path, sentencepiece, expected_tokens):
    endpoint = server_factory(tiny_llama.write_model(tmp_path / "llama", sentencepiece=sentencepiece))
    vocabulary = tiny_llama.build_tokenizer(sentencepiece)["model"]["vocab"]
    assert post_json(endpoint, "/tokenize", content="abc")["tokens"] == [vocabulary[piece] for piece in expected_tokens]


def test_context_window_and_tool_support_follow_model_and_request(server_factory, tmp_path):
    short_endpoint = server_factory(tiny_llama.write_model(tmp_path / "short"))
    assert (short_endpoint.context_window, short_endpoint.supports_tools, short_endpoint.supports_images) == (
        512,
        False,
        False,
    )
    assert short_endpoint.is_small and short_endpoint.is_free

    long_model_directory = tiny_llama.write_model(
        tmp_path / "长 é", max_position_embeddings=32768, template=tiny_llama.TOOL_TEMPLATE
    )
    assert (
        server_factory(long_model_directory).context_window,
        server_factory(long_model_directory).supports_tools,
    ) == (8192, True)
    assert server_factory(long_model_directory, context_window=10000).context_window == 10000


def test_server_is_shared_isolated_and_restarted_after_crash(server_factory, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    monkeypatch.setenv("UNHEARD_OF", "sk-private")
    model_directory = tiny_llama.write_model(tmp_path / "llama")
    existing_servers = find_server_processes()

    with ThreadPoolExecutor() as pool:
        (endpoint,) = set(pool.map(server_factory, [model_directory] * 3))

    new_servers = find_server_processes() - existing_servers
    assert new_servers
    for server in new_servers:
        process_details = get_command_line(server) + str(server.environ())
        assert "sk-private" not in process_details and endpoint.api_key not in process_details
    listen_addresses = [
        connection.laddr
        for server in new_servers
        for connection in server.net_connections()
        if connection.status == "LISTEN"
    ]
    assert [f"http://{ip}:{port}/v1" for ip, port in listen_addresses] == [endpoint.base_url]
    assert endpoint.base_url.startswith("http://127.0.0.1:")
    assert endpoint.api_key not in repr(endpoint)
    assert capfd.readouterr() == ("", "")

    for server in new_servers:
        server.kill()
    wait_until(lambda: server_factory(model_directory) != endpoint, timeout_seconds=30)
    assert post_json(server_factory(model_directory), "/tokenize", content="a")["tokens"]


def test_invalid_gguf_file_is_rejected_with_cause(server_factory, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Sign in to download this file</html>")
    with pytest.raises(SettingsError, match=r"page\.gguf.*magic"):
        server_factory(tmp_path / "page.gguf")


@pytest.mark.parametrize("use_real_model", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_server_survives_sigint_and_exits_with_parent(tmp_path, use_real_model):
    arguments = (
        [SMALLEST_MODEL, MODEL_CACHE_DIRECTORY]
        if use_real_model
        else [tiny_llama.write_model(tmp_path / "llama"), tmp_path]
    )
    with subprocess.Popen(
        [sys.executable, "-c", PARENT_SCRIPT, *arguments],
        cwd=Path(__file__).parents[3],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as parent_process:
        url = parent_process.stdout.readline().strip()
        new_servers = find_server_processes(parent_process.pid)
        if sys.platform != "win32":
            assert all(os.getpgid(server.pid) != parent_process.pid for server in new_servers)
            os.killpg(parent_process.pid, signal.SIGINT)
            assert parent_process.stdout.readline() == "interrupted\n"
        assert new_servers and is_reachable(url)

        parent_process.kill()

        wait_until(lambda: not any(get_command_line(server) for server in new_servers), 10)
        assert not is_reachable(url)


@pytest.mark.integration
def test_real_model_completes_chat(embedded_endpoint):
    assert "Paris" in send_chat(embedded_endpoint, "What is the capital of France?")["choices"][0]["message"]["content"]
    assert (embedded_endpoint.context_window, embedded_endpoint.supports_tools, embedded_endpoint.is_small) == (
        8192,
        False,
        True,
    )


@pytest.mark.integration
@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}])
def test_api_key_is_enforced(embedded_endpoint, headers):
    body = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    reply = httpx2.post(f"{embedded_endpoint.base_url}/chat/completions", json=body, headers=headers, trust_env=False)
    assert reply.status_code == 401


@pytest.mark.integration
def test_prompt_prefix_stays_cached_across_interleaved_prompts(embedded_endpoint):
    planner_prompt = "Plan the next tasks with care. " * 40
    writer_prompt = "Write a short report for the user. " * 40
    first_usage = send_chat(embedded_endpoint, planner_prompt, "Bake bread", max_tokens=1)["usage"]
    send_chat(embedded_endpoint, writer_prompt, "Bread", max_tokens=1)
    second_usage = send_chat(embedded_endpoint, planner_prompt, "Brew tea", max_tokens=1)["usage"]
    assert first_usage["prompt_tokens_details"]["cached_tokens"] < 20
    assert second_usage["prompt_tokens_details"]["cached_tokens"] > second_usage["prompt_tokens"] - 20
