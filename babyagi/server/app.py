"""The FastAPI application. Each router in ROUTERS is served under /v1, behind SecurityMiddleware."""

import mimetypes
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from babyagi.api.flows import Flows
from babyagi.concurrency import run_in_thread
from babyagi.server.assistant import routes as assistant
from babyagi.server.errors import ERROR_RESPONSE_SCHEMAS, register_error_handlers
from babyagi.server.middleware import SecurityMiddleware
from babyagi.server.routes import audio, control, flows, overview, results, runs, sources, stream, uploads
from babyagi.server.token import load_token
from babyagi.service import ServiceOptions, open_service
from babyagi.settings import Settings

ROUTERS: list[APIRouter] = [
    runs.router,
    uploads.router,
    stream.router,
    control.router,
    results.router,
    sources.router,
    flows.router,
    overview.router,
    assistant.router,
    audio.router,
]
PAGE_DIRECTORY = Path(__file__).with_name("page")


def create_app(settings: Settings, options: ServiceOptions) -> FastAPI:
    """Create the application. Blocks.

    Args:
        settings: The defaults of every run, and the maximum limits of a request.
        options: The service's own options.

    Returns:
        The application. Set its `state.closing` event before shutdown to end the event streams.

    Raises:
        SettingsError: A flow file is invalid.
    """
    flow_catalog = Flows(settings, options.flows)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        token = await run_in_thread(load_token, settings)
        # With the token among its secrets, the runner process redacts it too.
        async with open_service(settings.copy_with(token=token), options, flow_catalog) as service:
            yield {"service": service, "token": token}

    app = FastAPI(
        title="BabyAGI",
        version="1",
        lifespan=lifespan,
        docs_url=None,  # The documentation pages load third-party scripts.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.closing = threading.Event()
    app.add_middleware(SecurityMiddleware, options=options)
    register_error_handlers(app)
    bearer_scheme = Depends(HTTPBearer(auto_error=False))  # For OpenAPI only: the middleware checks the token.
    for router in ROUTERS:
        app.include_router(router, prefix="/v1", dependencies=[bearer_scheme], responses=ERROR_RESPONSE_SCHEMAS)

    @app.get("/", include_in_schema=False)
    async def get_index_page() -> FileResponse:
        return FileResponse(PAGE_DIRECTORY / "index.html")

    mimetypes.add_type("text/javascript", ".js")  # The Windows registry may map it to a type that browsers reject.
    app.mount("/page", StaticFiles(directory=PAGE_DIRECTORY))
    return app
