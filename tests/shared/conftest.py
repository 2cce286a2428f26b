from tests.operations.conftest import foreword, operate, qdrant

__all__ = ["foreword", "operate", "qdrant"]
