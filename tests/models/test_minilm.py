import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from babyagi.models.minilm import MiniLM

pytestmark = pytest.mark.integration

SCRIPT_PATH = Path(__file__).with_name("embedding_script.py")


async def test_similar_texts_have_similar_vectors():
    texts = ["How do I warm my house?", "A heat pump heats a home.", "Sourdough needs a starter."]
    query_vector, related_vector, unrelated_vector = numpy.array(await MiniLM().embed(texts))
    assert query_vector @ related_vector > query_vector @ unrelated_vector + 0.2
    assert numpy.linalg.norm(related_vector) == pytest.approx(1, abs=1e-4)


async def test_embedding_is_finite_and_batch_independent():
    vectors = await MiniLM().embed(["plain", "", "\0\ud83d <|endoftext|>", "word " * 1_000_000, "热泵" * 9000])
    assert numpy.isfinite(vectors).all() and numpy.shape(vectors) == (5, 384)
    assert vectors[:1] == await MiniLM().embed(["plain"])


def test_model_downloads_once_then_works_offline(tmp_path):
    def run_embedding_script(**variables):
        environment = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "-P", SCRIPT_PATH]
        return subprocess.run(command, env=environment | variables, capture_output=True, text=True)

    assert "is not downloaded yet" in run_embedding_script(HF_HUB_OFFLINE="1").stderr
    first_result = run_embedding_script()
    assert first_result.stdout.startswith("384 Downloading") and first_result.stderr == ""
    second_result = run_embedding_script(HF_HUB_OFFLINE="1")
    assert (second_result.stdout, second_result.stderr) == ("384\n", "")
