import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from foreword.errors import IndexUnavailable
from foreword.index.server import ServerIndex
from tests.index.points import SIZE, direction, keys_of, point
from tests.standins.qdrant import QdrantStandIn


def connect(url, api_key=None):
    return closing(ServerIndex(url, api_key, "memories", SIZE))


@pytest.fixture
def index(qdrant):
    with connect(qdrant.url) as index:
        index.upsert([point(1)])
        yield index


def test_the_collection_is_laid_out_for_many_tenants(qdrant, index):
    collection = qdrant.collections["memories"]
    assert (collection.config.hnsw_config.m, collection.config.hnsw_config.payload_m) == (0, 16)
    assert set(collection.indexes) == {"owner", "labels", "numbers.at"}
    assert collection.indexes["owner"].is_tenant


def test_clients_that_race_to_make_the_collection_all_succeed(qdrant):
    def write(key):
        with connect(qdrant.url) as index:
            index.upsert([point(key)])

    with ThreadPoolExecutor(6) as pool, connect(qdrant.url) as index:
        list(pool.map(write, range(6)))
        assert keys_of(index) == set(range(6))


def test_a_wiped_server_is_empty_and_unavailable_until_the_next_upsert(qdrant, index):
    qdrant.wipe()
    index.delete([1])
    index.delete_owner(1)
    assert index.count() == 0
    with pytest.raises(IndexUnavailable, match="collection"):
        keys_of(index)
    index.upsert([point(2)])
    assert keys_of(index) == {2}
    assert "owner" in qdrant.collections["memories"].indexes


def test_every_call_is_unavailable_until_the_server_is_back(qdrant, index):
    qdrant.stop()
    for call in (
        lambda: keys_of(index),
        lambda: index.upsert([point(2)]),
        lambda: index.delete([1]),
        lambda: index.delete_owner(1),
        index.count,
        index.drop,
    ):
        with pytest.raises(IndexUnavailable, match="cannot be reached"):
            call()
    qdrant.start()
    assert keys_of(index) == {1}


def test_nothing_connects_before_a_search_which_gives_up_on_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(0.1)
        with connect(f"http://127.0.0.1:{silent.getsockname()[1]}") as index:
            with pytest.raises(TimeoutError):
                silent.accept()
            with pytest.raises(IndexUnavailable):
                keys_of(index)


@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_the_api_key_is_sent_and_a_wrong_one_is_named():
    with QdrantStandIn(api_key="right") as qdrant:
        with connect(qdrant.url, "right") as index:
            assert index.count() == 0
        with connect(qdrant.url, "wrong") as index, pytest.raises(IndexUnavailable, match="401"):
            index.count()


def _stored(**payload):
    return {"points": [{"id": 2, "vector": {"dense": direction(0)}, "payload": {"owner": "1", **payload}}]}


UNFILTERED = {"searches": [{"query": {"nearest": direction(0)}, "using": "dense", "limit": 1}]}


@pytest.mark.parametrize(
    ("method", "action", "body", "reason"),
    [
        ("POST", "points/scroll", {}, "unknown route"),
        ("POST", "points/count", {"precise": True}, "Format error"),
        ("POST", "points/count", {"shard_key": "a"}, "not implemented"),
        ("POST", "points/query/batch", UNFILTERED, "one owner"),
        ("PUT", "points", _stored(labels=[], text="hello"), "no more"),
        ("PUT", "points", _stored(labels=["my own words"]), "no text"),
    ],
)
def test_the_stand_in_refuses_what_the_index_must_never_send(qdrant, index, method, action, body, reason):
    reply = httpx2.request(method, f"{qdrant.url}/collections/memories/{action}", json=body, trust_env=False)
    assert reply.is_error
    assert reason in reply.json()["status"]["error"]
