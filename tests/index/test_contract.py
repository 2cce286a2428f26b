"""What every index promises. Set FOREWORD_TEST_QDRANT_URL to hold a real server to it too."""

import os
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from foreword.index.edge import EdgeIndex
from foreword.index.protocol import SCOPED, Lookup, Range, Sparse
from foreword.index.server import ServerIndex
from foreword.store.keys import MAX_KEY
from tests.index.points import SIZE, direction, keys_of, point, terms
from tests.standins.qdrant import QdrantStandIn

REAL_URL = os.environ.get("FOREWORD_TEST_QDRANT_URL")


@pytest.fixture(params=["edge", "stand-in", *(["server"] if REAL_URL else [])])
def index(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "edge":
            index = EdgeIndex(tmp_path / "index", SIZE)
        else:
            url = REAL_URL if request.param == "server" else stack.enter_context(QdrantStandIn()).url
            index = ServerIndex(url, None, f"test_{uuid.uuid4().hex}", SIZE)
        with closing(index):
            yield index
            index.drop()


def test_dense_hits_come_best_first_scored_by_dot_product(index):
    index.upsert([point(1, degrees=60), point(2, degrees=0), point(3, degrees=180), point(4, degrees=90)])
    (hits,) = index.search(1, [Lookup(direction(0), 3)])
    assert [key for key, _ in hits] == [2, 1, 4]
    assert [score for _, score in hits] == pytest.approx([1, 0.5, 0], abs=1e-3)


def test_each_lookup_gets_its_own_hits_in_order(index):
    index.upsert([point(1, words=[7]), point(2, degrees=90, words=[2**32 - 1, 8])])
    vectors = [direction(90), terms(), terms(7), terms(9), terms(2**32 - 1, 3)]
    found = index.search(1, [Lookup(vector, 1) for vector in vectors])
    assert [[key for key, _ in hits] for hits in found] == [[2], [], [1], [], [2]]


def test_a_rare_term_outweighs_a_common_one(index):
    index.upsert([point(1, words=[5]), *(point(key, words=[6]) for key in range(2, 9))])
    (hits,) = index.search(1, [Lookup(Sparse([5, 6], [1.0, 2.0]), 10)])
    assert (hits[0][0], len(hits)) == (1, 8)


def test_keyword_scores_depend_on_neither_other_owners_nor_labels(index):
    index.upsert([point(1, words=[5], labels=["a"]), point(2, words=[6]), point(3, words=[6])])
    alone = index.search(1, [Lookup(terms(5), 10)])
    index.upsert([point(key, owner=2, words=[5]) for key in range(10, 40)])
    assert [key for key, _ in alone[0]] == [1]
    assert index.search(1, [Lookup(terms(5), 10)]) == alone
    assert index.search(1, [Lookup(terms(5), 10, [["a"]])]) == alone


def test_a_point_needs_one_label_of_every_group(index):
    index.upsert([point(1, labels=["a", "x"]), point(2, labels=["b", "x"]), point(3, labels=["a"]), point(4)])
    assert keys_of(index) == {1, 2, 3, 4}
    assert keys_of(index, labels=[["a"]]) == {1, 3}
    assert keys_of(index, labels=[["a", "b"], ["x"]]) == {1, 2}
    assert keys_of(index, labels=[[]]) == set()


def test_upserting_a_key_again_replaces_the_point(index):
    index.upsert([point(1, words=[5], labels=["old"])])
    index.upsert([point(1, words=[6], labels=["new"])])
    assert index.count() == 1
    assert keys_of(index, labels=[["old"]]) == set()
    assert [len(hits) for hits in index.search(1, [Lookup(terms(5), 1), Lookup(terms(6), 1)])] == [0, 1]


def test_the_smallest_and_largest_keys_come_back_exactly(index):
    index.upsert([point(0), point(MAX_KEY)])
    assert keys_of(index) == {0, MAX_KEY}


def test_a_new_index_accepts_writes_that_change_nothing(index):
    index.upsert([])
    index.delete([])
    index.delete([1])
    index.delete_owner(1)
    index.optimize()
    assert index.count() == 0


def test_an_upsert_after_a_drop_starts_afresh(index):
    index.upsert([point(1)])
    index.drop()
    assert index.count() == 0
    index.upsert([point(2)])
    assert keys_of(index) == {2}


def test_each_owner_sees_exactly_what_random_writes_left_them(index):
    rng = random.Random(1)
    owners = {0: 9}
    index.upsert([point(0, owner=9)])
    for _ in range(40):
        owner, keys = rng.randrange(3), rng.sample(range(1, 30), 5)
        match rng.choice(["upsert", "upsert", "delete", "delete_owner"]):
            case "upsert":
                index.upsert([point(key, owner) for key in keys])
                owners |= dict.fromkeys(keys, owner)
            case "delete":
                index.delete(keys)
                owners = {key: holder for key, holder in owners.items() if key not in keys}
            case "delete_owner":
                index.delete_owner(owner)
                owners = {key: holder for key, holder in owners.items() if holder != owner}
        assert index.count() == len(owners)
        assert keys_of(index, owner) == {key for key, holder in owners.items() if holder == owner}


def test_threads_each_find_what_they_just_wrote(index):
    def write_then_read(owner):
        keys = range(owner * 1000, owner * 1000 + 300)
        index.upsert([point(key, owner) for key in keys])
        return keys_of(index, owner) == set(keys)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_then_read, range(4)))


def test_a_view_takes_its_scopes_and_every_point_that_has_none(index):
    index.upsert([point(1), point(2, labels=[SCOPED, "scope:a"]), point(3, labels=[SCOPED, "scope:b"])])
    assert keys_of(index) == {1, 2, 3}
    assert keys_of(index, scopes=[]) == {1}
    assert keys_of(index, scopes=["scope:a", "scope:c"]) == {1, 2}


def test_a_range_takes_the_points_within_it_and_those_from_before_numbers(index):
    rank = "n" + "0" * 32
    index.upsert([point(1), point(2, at=[1.5]), point(3, at=[2.0], **{rank: [1.0, 7.0]})])
    assert keys_of(index, ranges=[Range("at", {"gt": 1.5})]) == {1, 3}
    assert keys_of(index, ranges=[Range(rank, {"gte": 7.0})]) == {1, 3}
    assert keys_of(index, ranges=[Range(rank, {"gt": 1.0, "lt": 7.0})]) == {1}
