"""Flows: the schema, validation and execution of workflows with fixed steps."""
