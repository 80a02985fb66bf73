"""The connection details and capabilities of a local model."""

from dataclasses import dataclass, field

LOCAL_TIMEOUT_SECONDS = 900  # Prompt processing on a CPU can take minutes, during which nothing is sent.


@dataclass(frozen=True)
class LocalEndpoint:
    """A Chat Completions model at `base_url`. `context_window` is the server's effective limit, in tokens."""

    base_url: str
    api_key: str = field(repr=False)
    model: str
    context_window: int
    supports_tools: bool
    supports_images: bool
    is_small: bool
    is_free: bool = True
    truncates_prompt: bool = False  # The server silently truncates a prompt that exceeds the context window.
