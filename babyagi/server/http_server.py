"""Serves the application with Uvicorn."""

import socket
from collections.abc import Callable

import uvicorn

from babyagi.errors import SettingsError
from babyagi.server.app import create_app
from babyagi.service import ServiceOptions
from babyagi.settings import Settings

SHUTDOWN_GRACE_SECONDS = 3


def bind_socket(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SettingsError(
            f"{host} port {port} cannot be used: {error.strerror}. Pass another --port or --host."
        ) from None


class ApiServer(uvicorn.Server):
    def __init__(self, settings: Settings, options: ServiceOptions, on_ready: Callable[[], None]) -> None:
        self._app = create_app(settings, options)
        self._on_ready = on_ready
        super().__init__(
            uvicorn.Config(
                self._app,
                lifespan="on",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.closing.set()  # Otherwise event streams stay open until the shutdown timeout.
        await super().shutdown(sockets)
