"""Errors that Foreword raises. Their messages name the cause and never quote a user's text."""


class ForewordError(Exception):
    status = 500


class Invalid(ForewordError):
    status = 422


class Unauthorized(ForewordError):
    status = 401


class Forbidden(ForewordError):
    status = 403


class NotFound(ForewordError):
    status = 404


class Conflict(ForewordError):
    status = 409


class TooLarge(ForewordError):
    status = 413


class RateLimited(ForewordError):
    status = 429

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(ForewordError):
    """Something that Foreword needs is down or misconfigured."""

    status = 503


class StoreUnavailable(Unavailable):
    """The database or its disk refuses, until an operator removes the cause."""


class DiskFull(StoreUnavailable):
    status = 507


class IndexUnavailable(Unavailable):
    """Qdrant cannot be reached, or has lost its collection."""


class IndexDamaged(IndexUnavailable):
    """Qdrant Edge fails on its own files."""


class EmbeddingFailed(Unavailable):
    """The embedding model could not be loaded or run."""


class ModelFailed(Unavailable):
    """The language model gave no usable answer."""

    def __init__(self, message: str, *, retry_after: float = 0, permanent: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.permanent = permanent


class ModelUnavailable(ModelFailed):
    """No call can succeed until its key, its account or its server is mended."""
