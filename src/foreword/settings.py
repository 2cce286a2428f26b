"""What an operator chooses, from `FOREWORD_*` variables."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlencode

from pydantic import Field, HttpUrl, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foreword.contracts.local import DEFAULT_DATA
from foreword.errors import Invalid

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
FLEET_URLS = ("database_url", "redis_url", "qdrant_url")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOREWORD_", env_ignore_empty=True, populate_by_name=True)

    data: Path = DEFAULT_DATA
    api_key: SecretStr | None = None
    embedding_model: str = DEFAULT_MODEL

    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    qdrant_url: str | None = None
    qdrant_api_key: SecretStr | None = None

    llm: Literal["none", "claude", "openai"] = "none"
    reranker: Literal["local", "claude"] = "local"
    rerank_seconds: float = Field(1.5, gt=0)
    claude_model: str = "claude-haiku-5-5"
    claude_input_price: float = Field(0.10, ge=0)  # dollars per million tokens
    claude_output_price: float = Field(0.50, ge=0)
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: str | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")
    openai_model: str = "gpt-5-mini"
    openai_input_price: float = Field(0.25, ge=0)
    openai_output_price: float = Field(2.00, ge=0)
    openai_api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    openai_base_url: str | None = Field(None, validation_alias="OPENAI_BASE_URL")

    anthropic_upstream: HttpUrl | None = Field(None, repr=False)
    openai_upstream: HttpUrl | None = Field(None, repr=False)
    gateway_seconds: float = Field(5, gt=0)  # how long the gateway waits for memory

    lease_seconds: float = Field(30, gt=0)
    retry_seconds: float = Field(1, gt=0)
    log_level: Literal["debug", "info", "warning"] = "info"

    @property
    def fleet(self) -> bool:
        return self.redis_url is not None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        missing = [f"FOREWORD_{name.upper()}" for name in FLEET_URLS if getattr(self, name) is None]
        if 0 < len(missing) < len(FLEET_URLS):
            raise ValueError(f"a fleet needs all three of its URLs: set {' and '.join(missing)}")
        if self.database_url and not self.database_url.startswith("postgres"):
            raise ValueError("FOREWORD_DATABASE_URL must be a postgresql:// URL")
        if self.redis_url and not self.redis_url.startswith(("redis://", "rediss://")):
            raise ValueError("FOREWORD_REDIS_URL must be a redis:// or rediss:// URL")
        if self.qdrant_url and not self.qdrant_url.startswith(("http://", "https://")):
            raise ValueError("FOREWORD_QDRANT_URL must be an http:// or https:// URL")
        if "claude" in (self.llm, self.reranker) and self.anthropic_api_key is None:
            raise ValueError("Claude is chosen, but ANTHROPIC_API_KEY is not set")
        if self.llm == "openai" and not (self.openai_api_key or self.openai_base_url):
            raise ValueError("FOREWORD_LLM is openai, but neither OPENAI_API_KEY nor OPENAI_BASE_URL is set")
        if self.llm == "openai" and not (self.openai_base_url or "http://").startswith(
            ("http://", "https://")
        ):
            raise ValueError("OPENAI_BASE_URL must be an http:// or https:// URL")
        return self


def verified(redis_url: str) -> str:
    """A TLS URL that has the server's certificate and name checked, unless it says `ssl_cert_reqs=none`.

    Celery would check neither by default, nor after a value that it does not know.
    """
    if not redis_url.startswith("rediss://"):
        return redis_url
    address, _, query = redis_url.partition("?")
    options = dict(parse_qsl(query))
    checked = options.get("ssl_cert_reqs") not in ("none", "CERT_NONE")
    options["ssl_cert_reqs"] = "required" if checked else "none"
    options.setdefault("ssl_check_hostname", str(checked).lower())
    return f"{address}?{urlencode(options)}"


def load_settings(*, embedded: bool = False, **overrides: Any) -> Settings:
    """The environment's settings under any overrides that are not None, or a one-line error.

    With `embedded`, the environment's fleet is ignored.
    """
    chosen: dict[str, Any] = dict.fromkeys(FLEET_URLS if embedded else ())
    try:
        return Settings(**chosen | {name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        where = f"FOREWORD_{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise Invalid(where + first["msg"].removeprefix("Value error, ")) from None
