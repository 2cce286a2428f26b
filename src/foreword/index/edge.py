"""The index on Qdrant Edge, which runs inside this process."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import qdrant_edge as edge

from foreword.errors import IndexUnavailable
from foreword.index.protocol import Hits, Lookup, Point, Sparse


class EdgeIndex:
    """One process at a time may open `folder`.

    There is no write-ahead log, as SQL keeps every vector. Unless the last `close` finished, the index
    starts empty with `intact` false, and the caller refills it.
    """

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._size = size
        self._closed_cleanly = folder / "closed-cleanly"
        self._gate = threading.Condition()
        self._calls = 0
        loaded = self._load()
        self.intact = loaded is not None
        self._shard: edge.EdgeShard | None = loaded or self._create()

    def search(self, owner: int, lookups: Sequence[Lookup]) -> list[Hits]:
        batch = edge.QueryBatchRequest([_query(owner, lookup) for lookup in lookups])
        with self._using() as shard:
            found = shard.query_batch(batch)
        return [[(hit.id, hit.score) for hit in hits] for hits in found]  # type: ignore[misc]

    def upsert(self, points: Sequence[Point]) -> None:
        self._update(edge.UpdateOperation.upsert_points([_point(point) for point in points]))

    def delete(self, keys: Sequence[int]) -> None:
        self._update(edge.UpdateOperation.delete_points(list(keys)))

    def delete_owner(self, owner: int) -> None:
        self._update(edge.UpdateOperation.delete_points_by_filter(_filter(owner)))

    def count(self) -> int:
        with self._using() as shard:
            return shard.count(edge.CountRequest())

    def optimize(self) -> None:
        with self._using() as shard:
            shard.optimize()

    def drop(self) -> None:
        with self._gate:
            self._close_shard()
            self._shard = self._create()

    def close(self) -> None:
        with self._gate:
            if self._close_shard():
                self._closed_cleanly.touch()

    def _load(self) -> edge.EdgeShard | None:
        try:
            self._closed_cleanly.unlink()
            return edge.EdgeShard.load(str(self._folder), _config(self._size))
        except Exception:  # noqa: BLE001 (Edge raises nothing narrower)
            return None

    def _create(self) -> edge.EdgeShard:
        if self._folder.exists():
            shutil.rmtree(self._folder)
        self._folder.mkdir(parents=True)
        shard = edge.EdgeShard.create(str(self._folder), _config(self._size))
        for field, schema in (
            ("owner", edge.KeywordIndexParams(is_tenant=True)),
            ("labels", edge.KeywordIndexParams(enable_hnsw=False)),
        ):
            shard.update(edge.UpdateOperation.create_field_index(field, schema))
        return shard

    def _close_shard(self) -> bool:
        self._gate.wait_for(lambda: not self._calls)
        shard, self._shard = self._shard, None
        if shard:
            shard.flush()
            shard.close()
        return shard is not None

    def _update(self, operation: edge.UpdateOperation) -> None:
        with self._using() as shard:
            shard.update(operation)

    @contextmanager
    def _using(self) -> Iterator[edge.EdgeShard]:
        """Calls run side by side, but a shard must not be closed under one."""
        with self._gate:
            if (shard := self._shard) is None:
                raise IndexUnavailable("the index is closed")
            self._calls += 1
        try:
            yield shard
        finally:
            with self._gate:
                self._calls -= 1
                self._gate.notify_all()


def _config(size: int) -> edge.EdgeConfig:
    return edge.EdgeConfig(
        vectors={"dense": edge.EdgeVectorParams(size, edge.Distance.Dot)},
        sparse_vectors={"sparse": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        hnsw_config=edge.HnswIndexConfig(
            m=0, payload_m=16, ef_construct=100, full_scan_threshold=4000, max_indexing_threads=1
        ),
        wal_enabled=False,
    )


def _point(point: Point) -> edge.Point:
    return edge.Point(
        point.key,
        {"dense": point.dense, "sparse": edge.SparseVector(*point.sparse)},
        {"owner": str(point.owner), "labels": point.labels},
    )


def _filter(owner: int, labels: Sequence[Sequence[str]] = ()) -> edge.Filter:
    return edge.Filter(
        must=[
            edge.FieldCondition("owner", match=edge.MatchValue(str(owner))),
            *(edge.FieldCondition("labels", match=edge.MatchAny(list(group))) for group in labels),
        ]
    )


def _query(owner: int, lookup: Lookup) -> edge.QueryRequest:
    if isinstance(lookup.vector, Sparse):
        query = edge.Query.Nearest(edge.SparseVector(*lookup.vector), using="sparse")
        params = edge.SearchParams(idf=edge.IdfParams(_filter(owner)))
    else:
        query = edge.Query.Nearest(lookup.vector, using="dense")
        params = None
    return edge.QueryRequest(lookup.limit, query=query, filter=_filter(owner, lookup.labels), params=params)
