"""`python -m babyagi.server > openapi.json` writes the OpenAPI schema."""

import json
import sys

from babyagi.server.app import create_app
from babyagi.service import ServiceOptions
from babyagi.settings import Settings

sys.stdout.write(json.dumps(create_app(Settings(), ServiceOptions()).openapi(), indent=1) + "\n")
