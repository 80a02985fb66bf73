from tests.fakes.real_models import embedded_endpoint, real_ollama

__all__ = ["embedded_endpoint", "real_ollama"]
