"""Small points and lookups for the index tests."""

import math

from foreword.index.protocol import Lookup, Point, Sparse

SIZE = 2


def direction(degrees):
    return [math.cos(math.radians(degrees)), math.sin(math.radians(degrees))]


def terms(*indices):
    return Sparse(list(indices), [1.0] * len(indices))


def point(key, owner=1, degrees=0, words=(), labels=(), **numbers):
    return Point(key, owner, list(labels), direction(degrees), terms(*words), numbers)


def keys_of(index, owner=1, labels=(), **conditions):
    (hits,) = index.search(owner, [Lookup(direction(0), 1000, labels, **conditions)])
    return {key for key, _ in hits}
