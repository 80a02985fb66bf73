"""HTTP basics shared by models, sources and tools."""
