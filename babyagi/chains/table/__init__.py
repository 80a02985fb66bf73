"""The model requests of a table job."""
