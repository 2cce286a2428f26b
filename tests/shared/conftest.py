from tests.operations.conftest import operate

__all__ = ["operate"]
