from tests.operations.conftest import foreword

__all__ = ["foreword"]
