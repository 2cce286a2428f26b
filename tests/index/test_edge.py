import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from foreword.errors import IndexUnavailable
from foreword.index.edge import EdgeIndex
from foreword.index.protocol import Lookup
from tests.index.points import SIZE, keys_of, point, terms
from tests.services import eventually

MANY = 6000


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def index(folder):
    with closing(EdgeIndex(folder, SIZE)) as index:
        index.upsert([point(1, words=[5]), point(2)])
        yield index


@pytest.fixture
def optimizing(index, folder):
    """An `optimize` call that has begun on a copy of the shard."""
    rng = random.Random(1)
    index.upsert([point(key, owner=2, degrees=rng.uniform(0, 360)) for key in range(100, 100 + MANY)])
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(index.optimize)
        eventually(lambda: call.done() or len(list(folder.glob("*/segments"))) == 2, "the copy")
        yield call


def state_on_opening(folder, size=SIZE):
    with closing(EdgeIndex(folder, size)) as index:
        return index.intact, index.count()


def test_a_new_index_is_not_intact(folder):
    assert state_on_opening(folder) == (False, 0)


def test_a_closed_index_reopens_intact(index, folder):
    index.close()
    with closing(EdgeIndex(folder, SIZE)) as reopened:
        assert reopened.intact
        assert keys_of(reopened) == {1, 2}
        assert [key for key, _ in reopened.search(1, [Lookup(terms(5), 5)])[0]] == [1]


def test_an_index_that_was_reopened_and_never_closed_starts_empty(index, folder, tmp_path):
    index.close()
    with closing(EdgeIndex(folder, SIZE)):
        as_left_by_a_crash = shutil.copytree(folder, tmp_path / "crashed")
    assert state_on_opening(as_left_by_a_crash) == (False, 0)


@pytest.mark.parametrize("pattern", ["closed", "*/segments/*/segment.json"])
def test_a_damaged_index_starts_empty(index, folder, pattern):
    index.close()
    next(folder.glob(pattern)).write_bytes(b"\xff")
    assert state_on_opening(folder) == (False, 0)


def test_an_index_that_lost_its_files_is_not_intact(index, folder):
    index.close()
    shutil.rmtree(next(folder.glob("*/segments")))
    assert state_on_opening(folder) == (False, 0)


def test_an_index_of_another_vector_size_starts_empty(index, folder):
    index.close()
    assert state_on_opening(folder, SIZE + 1) == (False, 0)


def test_a_closed_index_is_unavailable(index):
    index.close()
    with pytest.raises(IndexUnavailable, match="closed"):
        keys_of(index)


def test_optimizing_a_small_index_leaves_its_files_alone(index, folder):
    before = set(folder.rglob("*"))
    index.optimize()
    assert set(folder.rglob("*")) == before


def test_writes_during_an_optimize_are_seen_at_once_and_kept(index, folder, optimizing):
    index.upsert([point(3)])
    index.delete([1])
    assert keys_of(index) == {2, 3}
    optimizing.result()
    assert keys_of(index) == {2, 3}
    assert len(list(folder.iterdir())) == 1
    index.close()
    assert state_on_opening(folder) == (True, MANY + 2)


def test_a_drop_during_an_optimize_is_not_undone(index, optimizing):
    index.drop()
    optimizing.result()
    assert index.count() == 0


def test_a_close_during_an_optimize_loses_nothing(index, folder, optimizing):
    index.close()
    optimizing.result()
    assert state_on_opening(folder) == (True, MANY + 2)
