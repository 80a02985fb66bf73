"""Public classes and run entry points, with their default dependencies."""
