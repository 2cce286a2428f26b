"""Each tenant's `requests_per_minute`, counted in this process's memory."""

import math
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool

from foreword.engine import Engine
from foreword.errors import RateLimited
from foreword.ingest.policies import get_policy
from foreword.store.users import Access

POLICY_SECONDS = 1  # how long a tenant's limit is used before it is read again


@dataclass(slots=True)
class _Bucket:
    per_minute: int
    read_at: float
    spent: float = 0  # requests that time has not yet paid back
    spent_at: float = 0


class RateLimiter:
    """Only the event loop touches the buckets, so they need no lock."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._buckets: dict[str, _Bucket] = {}

    async def admit(self, access: Access) -> None:
        now = self._engine.clock().timestamp()
        bucket = self._buckets.get(access.tenant)
        if bucket is None or abs(now - bucket.read_at) >= POLICY_SECONDS:
            policy = await run_in_threadpool(get_policy, self._engine, access)
            bucket = self._buckets.setdefault(access.tenant, _Bucket(policy.requests_per_minute, now))
            bucket.per_minute, bucket.read_at = policy.requests_per_minute, now
        limit = bucket.per_minute
        repaid = max(now - bucket.spent_at, 0) * limit / 60
        bucket.spent, bucket.spent_at = min(max(bucket.spent - repaid, 0), limit), now
        if (excess := bucket.spent + 1 - limit) > 0:
            raise RateLimited(
                f"the tenant is past its limit of {limit:,} requests a minute", math.ceil(excess * 60 / limit)
            )
        bucket.spent += 1
