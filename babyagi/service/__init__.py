"""The service: admits runs within its limits and executes them in the background. It depends on no protocol."""

from babyagi.service.options import ServiceOptions
from babyagi.service.service import Service, open_service

__all__ = ["Service", "ServiceOptions", "open_service"]
