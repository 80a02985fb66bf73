"""The routes under /v1, with one module per resource."""
