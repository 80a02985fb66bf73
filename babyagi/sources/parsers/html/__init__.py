"""Parsing web pages."""
