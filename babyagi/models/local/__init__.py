"""Local models, served by a running Ollama or by the embedded llama.cpp server."""
