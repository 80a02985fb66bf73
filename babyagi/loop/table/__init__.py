"""Table jobs: the same columns researched for many rows."""
