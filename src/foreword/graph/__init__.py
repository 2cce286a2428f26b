"""The curated graph of entities and edges."""
