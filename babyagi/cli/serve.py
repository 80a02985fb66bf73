"""The `serve` command, which starts the HTTP service."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from babyagi.cli.foreground import print_stderr
from babyagi.cli.options import LIMIT_SETTINGS, PERMISSION_SETTINGS, add_setting_options
from babyagi.errors import BabyAGIError
from babyagi.settings import Settings

WILDCARD_HOSTS = ("", "0.0.0.0", "::")


@add_setting_options(*LIMIT_SETTINGS, "daily_budget", "depth", "table_name", "files", *PERMISSION_SETTINGS)
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8420,
    hostname: Annotated[list[str] | None, typer.Option(help="An additional allowed host name.")] = None,
    max_runs: Annotated[int, typer.Option(min=1, help="The maximum number of concurrent runs.")] = 16,
    rate: Annotated[int, typer.Option(min=1, help="The maximum number of requests per minute.")] = 3000,
    flows: Annotated[list[Path] | None, typer.Option(help="A file of flows to offer.")] = None,
    **flags: Any,
) -> None:
    """Serve the web page and the HTTP API. Its limits are upper bounds for those of a request."""
    settings = Settings.load(**flags)

    from babyagi.api.runs import open_journal
    from babyagi.server.http_server import ApiServer, bind_socket
    from babyagi.server.middleware import LOOPBACK_HOSTNAMES
    from babyagi.server.token import load_token
    from babyagi.service import ServiceOptions

    if settings.temporal_address:
        from babyagi.cluster.prerequisites import check_temporal_connection

        check_temporal_connection(settings, "A service with workers")
    open_journal(settings).close()  # Create the data directory and report storage errors before listening.
    token = load_token(settings)
    listener = bind_socket(host, port)
    display_host = "127.0.0.1" if host in WILDCARD_HOSTS else host
    base_url = f"http://{f'[{display_host}]' if ':' in display_host else display_host}:{listener.getsockname()[1]}"

    def print_startup_message() -> None:
        # A user-provided token is a long-lived secret, so it is never printed.
        print_stderr(
            f"Open {base_url}/ and give it BABYAGI_TOKEN" if settings.token else f"Open {base_url}/#token={token}"
        )
        if host not in LOOPBACK_HOSTNAMES:
            print_stderr("Other machines can connect, and HTTP is not encrypted: put it behind a proxy with TLS.")

    with listener:
        server = ApiServer(
            settings,
            ServiceOptions([display_host, *(hostname or [])], max_runs, rate, flows or [], use_subprocess=True),
            print_startup_message,
        )
        with suppress(KeyboardInterrupt):
            server.run([listener])
    if not server.started:
        raise BabyAGIError("The service could not start.")
