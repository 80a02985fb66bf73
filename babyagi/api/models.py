"""The public chat_model function: configured models for use in LangChain code."""

from langchain_core.language_models import BaseChatModel

from babyagi.events import Notice
from babyagi.models.client_config import ClientSpec, load_model_config
from babyagi.models.factory import create_model, get_default_model
from babyagi.settings import Settings
from babyagi.ui.base import PlainView


def chat_model(name: str | None = None) -> BaseChatModel:
    """Return a LangChain chat model. Blocks while a local model downloads and starts.

    Args:
        name: A client in babyagi.toml or a `provider:model`; by default the configured model.

    Returns:
        The model. Direct calls to it count against no run's budget.

    Raises:
        SettingsError: The model's configuration is invalid or incomplete.
    """
    # Reasoning models reject a temperature, and no gateway is here to retry without it.
    settings = Settings.load().model_copy(update={"temperature": None})
    name = name or get_default_model(settings)
    spec = load_model_config().clients.get(name) or ClientSpec(model=name)
    assert isinstance(spec, ClientSpec)
    with PlainView() as view:
        model_handle = create_model(spec, settings, view, max_retries=2)
        for notice in model_handle.notices:
            view(Notice(notice))
    return model_handle.llm
