"""Distributed execution. Temporal assigns runs to workers; all other run state is in the journal."""
