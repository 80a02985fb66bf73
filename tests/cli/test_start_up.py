"""A run's first model request does not wait for a library that only a later step needs."""

import subprocess
import sys

DEFERRED_LIBRARIES = {
    *("chromadb", "httpx", "numpy", "onnxruntime", "genai_prices"),
    *("duckdb", "matplotlib", "pypdfium2", "lxml", "protego"),
    *("docx", "typst", "xlsxwriter", "rich", "fastapi"),
}


def test_objective_modules_import_no_deferred_library():
    modules = "babyagi.cli.app, babyagi.api.objective, babyagi.api.runs, babyagi.models.compatible_chat"
    stdout = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    imported_modules = set(stdout.split())

    assert "langchain_openai" in imported_modules
    assert not DEFERRED_LIBRARIES & imported_modules
