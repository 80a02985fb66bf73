"""A simulated model, search engine and web on loopback.

It measures orchestration: time, tokens and lost facts. It does not measure how well a real model answers.
"""
