"""Whether a tenant's text may go to a model, and the account of what it cost."""

from functools import cache
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, SecretStr
from sqlalchemy import Connection

from foreword.engine import Engine
from foreword.store.tallies import spent_this_month, tally
from foreword.store.users import User

if TYPE_CHECKING:
    from foreword.llm.model import Model, Usage

T = TypeVar("T", bound=BaseModel)
JOB_SECONDS = 90


def may_ask(engine: Engine, connection: Connection, user: User) -> bool:
    """The tenant allows it, and is under its cap. Otherwise the work is done with no model."""
    cap = user.policy.claude_dollars_per_month
    spent = spent_this_month(connection, user.tenant, engine.clock())
    return user.policy.allow_claude and (cap is None or spent < cap)


def writes_with_model(engine: Engine, connection: Connection, user: User) -> bool:
    return engine.settings.llm != "none" and may_ask(engine, connection, user)


def ask(
    engine: Engine,
    user: User,
    purpose: str,
    shape: type[T],
    instructions: str,
    data: object,
    *,
    max_tokens: int,
    seconds: float = JOB_SECONDS,
) -> T:
    """Never call this inside a transaction: it may take long, and it writes the account itself."""
    settings = engine.settings
    if (settings.reranker if purpose == "rerank" else settings.llm) == "openai":
        chosen = ("openai", settings.openai_api_key, settings.openai_base_url, settings.openai_model)
        input_price, output_price = settings.openai_input_price, settings.openai_output_price
    else:
        chosen = ("claude", settings.anthropic_api_key, settings.anthropic_base_url, settings.claude_model)
        input_price, output_price = settings.claude_input_price, settings.claude_output_price
    counts: dict[tuple[str, str], float] = {}

    def spent(usage: "Usage") -> None:
        billed_input = usage.input + 1.25 * usage.cache_write + 0.1 * usage.cache_read
        dollars = (billed_input * input_price + usage.output * output_price) / 1e6
        counts["claude_tokens", f"{purpose},in"] = usage.input + usage.cache_write + usage.cache_read
        counts["claude_tokens", f"{purpose},out"] = usage.output
        counts["claude_dollars", purpose] = counts["spend", f"{engine.clock():%Y-%m}"] = dollars

    outcome = "failure"
    try:
        answer = _model(*chosen).ask(
            shape, instructions, data, max_tokens=max_tokens, timeout=seconds, spent=spent
        )
        outcome = "success"
        return answer
    finally:
        with engine.db.write(durable=False) as connection:
            counts["claude_calls", f"{purpose},{outcome}"] = 1
            tally(connection, {(user.tenant, *name): count for name, count in counts.items()})


@cache
def _model(api: str, key: SecretStr | None, base_url: str | None, name: str) -> "Model":
    # Each is slow to import, and most runs need neither.
    if api == "openai":
        from foreword.llm.chat_completions import ChatCompletions

        return ChatCompletions(key.get_secret_value() if key else None, base_url, name)
    from foreword.llm.claude import Claude

    return Claude(key.get_secret_value() if key else "", base_url, name)
