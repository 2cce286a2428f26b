"""Short digests that name a value without revealing it."""

import hashlib

import orjson


def digest(*parts: object) -> str:
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def ordered_digest(value: object) -> str:
    """For what is sent to a model, where the order of an object's keys counts too."""
    return hashlib.sha256(orjson.dumps(value)).hexdigest()[:32]
