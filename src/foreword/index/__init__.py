"""Embeddings and the Qdrant index, which holds no text."""
