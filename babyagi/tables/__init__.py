"""Data files as typed DuckDB tables, with read-only queries and charts. All functions here block."""
