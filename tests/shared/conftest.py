from tests.operations.conftest import operate, qdrant

__all__ = ["operate", "qdrant"]
