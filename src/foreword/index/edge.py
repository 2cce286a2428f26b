"""The index on Qdrant Edge, which runs inside this process.

Edge holds the GIL through every call. So writes go in small batches, and `optimize`, which can take
minutes, runs in a child process on a copy of the shard.
"""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import qdrant_edge as edge

from foreword.errors import IndexDamaged, IndexUnavailable
from foreword.index.protocol import AT, SCOPED, Hits, Lookup, Point, Sparse
from foreword.store.disk import RESERVE, require_room, spare_bytes

_CLOSING_NOTE = "closed"
_WRITE_BATCH = 64
# Scanning fewer points than this is as fast as walking a graph.
_WORTH_OPTIMIZING = 5000
# A large shard is copied only once this share of it has changed, which keeps the total work linear.
_CHANGED_SHARE = 0.05
_OPTIMIZER = """
import sys, qdrant_edge
shard = qdrant_edge.EdgeShard.load(sys.argv[1])
shard.optimize()
shard.flush()
shard.close()
"""


class EdgeIndex:
    """The caller sees to it that only one process opens `folder`.

    There is no write-ahead log, as SQL keeps every vector. Unless the files are as the last `close` left
    them, the index starts empty with `intact` false, and the caller refills it.
    """

    def __init__(self, folder: Path, size: int) -> None:
        self._folder = folder
        self._config = _config(size)
        self._closing_note = folder / _CLOSING_NOTE
        self._writing = threading.RLock()  # taken before `_calling`; searches do not wait for it
        self._calling = threading.RLock()
        self._optimizing = threading.Lock()
        self._optimizer: subprocess.Popen[bytes] | None = None
        self._missed: list[edge.UpdateOperation] = []  # what the optimizer's copy lacks
        self._shard: edge.EdgeShard | None = None
        folder.mkdir(parents=True, exist_ok=True)
        self.intact = self._load()
        if not self.intact:
            self._create()
        for leftover in set(folder.iterdir()) - {self._path}:
            shutil.rmtree(leftover, ignore_errors=True)

    def search(self, owner: int, lookups: Sequence[Lookup]) -> list[Hits]:
        batch = edge.QueryBatchRequest([_query(owner, lookup) for lookup in lookups])
        with self._open_shard() as shard:
            found = shard.query_batch(batch)
        return [[(hit.id, hit.score) for hit in hits] for hits in found]  # type: ignore[misc]

    def upsert(self, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _WRITE_BATCH):
            batch = [_point(point) for point in points[start : start + _WRITE_BATCH]]
            self._update(edge.UpdateOperation.upsert_points(batch), len(batch))

    def delete(self, keys: Sequence[int]) -> None:
        self._update(edge.UpdateOperation.delete_points(list(keys)), len(keys))

    def delete_owner(self, owner: int) -> None:
        with self._open_shard() as shard:
            owned = shard.count(edge.CountRequest(filter=_filter(owner)))
        self._update(edge.UpdateOperation.delete_points_by_filter(_filter(owner)), owned)

    def count(self) -> int:
        with self._open_shard() as shard:
            return shard.info().points_count

    def optimize(self) -> None:
        if self._changes < _WORTH_OPTIMIZING or self._changes < _CHANGED_SHARE * self.count():
            return
        if spare_bytes(self._folder) < 2 * sum(file.stat().st_size for file in _files(self._path)):
            return  # searches are only slower until there is room for the copy
        if self._optimizing.acquire(blocking=False):
            try:
                self._optimize_copy()
            finally:
                self._optimizing.release()

    def drop(self) -> None:
        with self._writing, self._calling:
            self._require_room()
            self._close_shard()
            shutil.rmtree(self._path)
            self._create()

    def close(self) -> None:
        with self._writing, self._calling:
            if self._shard:
                with suppress(IndexDamaged, OSError):  # without the note, the next start refills
                    try:
                        with self._open_shard() as shard:
                            shard.flush()
                    finally:
                        self._close_shard()
                    self._closing_note.write_text(
                        f"{self._path.name} {self._changes} {_checksum(self._path)}"
                    )

    def _load(self) -> bool:
        try:
            note = self._closing_note.read_text()
            self._closing_note.unlink()
            name, changes, checksum = note.split()
            self._path, self._changes = self._folder / name, int(changes)
            if checksum == _checksum(self._path):  # Edge would load zeroed files, and find nothing in them
                self._shard = edge.EdgeShard.load(str(self._path), self._config)
        except Exception:  # noqa: BLE001 (Edge raises nothing narrower)
            return False
        return self._shard is not None

    def _require_room(self) -> None:
        """Edge writes through maps of sparse files, so a full disk would kill the process with SIGBUS."""
        require_room(self._folder, -RESERVE * 3 // 4, "the index")

    def _create(self) -> None:
        self._require_room()
        self._path, self._changes = self._new_path(), 0
        self._shard = edge.EdgeShard.create(str(self._path), self._config)
        for field, schema in (
            ("owner", edge.KeywordIndexParams(is_tenant=True)),
            ("labels", edge.KeywordIndexParams(enable_hnsw=False)),
            (f"numbers.{AT}", edge.FloatIndexParams(enable_hnsw=False)),
        ):
            self._shard.update(edge.UpdateOperation.create_field_index(field, schema))

    def _new_path(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="shard-", dir=self._folder))

    @contextmanager
    def _open_shard(self) -> Iterator[edge.EdgeShard]:
        with self._calling:
            if self._shard is None:
                raise IndexUnavailable("the index is closed")
            try:
                yield self._shard
            except BaseException as error:
                # Edge fails with a bare Exception, or with a panic, whose class cannot be imported.
                if type(error).__name__ in ("Exception", "PanicException"):
                    raise IndexDamaged("the index fails on its files, so it will be made again") from error
                raise

    def _close_shard(self) -> None:
        if self._optimizer:
            self._optimizer.kill()
            self._optimizer = None
        with self._open_shard() as shard:
            self._shard = None
            shard.close()

    def _update(self, operation: edge.UpdateOperation, changes: int) -> None:
        self._require_room()
        with self._writing, self._open_shard() as shard:
            shard.update(operation)
            self._changes += changes
            if self._optimizer:
                self._missed.append(operation)

    def _optimize_copy(self) -> None:
        spare = self._new_path()
        try:
            with self._writing:
                with self._open_shard() as shard:
                    shard.flush()
                shutil.copytree(self._path, spare, dirs_exist_ok=True)
                copied_changes = self._changes
                command = [sys.executable, "-P", "-c", _OPTIMIZER, str(spare)]
                optimizer = self._optimizer = subprocess.Popen(command, start_new_session=True)
            status = optimizer.wait()
            with self._writing:
                if self._optimizer is None:  # closed or dropped meanwhile
                    return
                self._optimizer = None
                self._changes -= copied_changes  # also after a failure, which is not retried at once
                if status:
                    raise IndexUnavailable(f"the index optimizer exited with status {status}")
                spare = self._switch_to(spare)
        finally:
            self._missed = []
            shutil.rmtree(spare, ignore_errors=True)

    def _switch_to(self, path: Path) -> Path:
        """Bring the shard at `path` up to date and serve from it. Returns the path it replaces."""
        optimized = edge.EdgeShard.load(str(path))
        for operation in self._missed:
            optimized.update(operation)
        with self._calling:
            self._close_shard()
            replaced, self._path, self._shard = self._path, path, optimized
        return replaced


def is_damaged(folder: Path) -> bool:
    """Whether a closed index's files have changed since. One that is open is left to the audit."""
    try:
        name, _, checksum = (folder / _CLOSING_NOTE).read_text().split()
    except (OSError, ValueError):
        return False
    return checksum != _checksum(folder / name)


def _files(shard: Path) -> list[Path]:
    return sorted(path for path in shard.rglob("*") if path.is_file())


def _checksum(shard: Path) -> str:
    total, zeros = 0, bytes(1 << 16)
    for path in _files(shard):
        total = zlib.crc32(bytes(path.relative_to(shard)), total)
        with path.open("rb", buffering=0) as file:
            while block := file.read(len(zeros)):
                if block == zeros:  # as most of a small shard is
                    block = b"0" * (1 + _skip_hole(file, len(zeros)))
                total = zlib.crc32(block, total)
    return str(total)


def _skip_hole(file: BinaryIO, size: int) -> int:
    """Pass the whole blocks ahead that the file system knows to be unwritten. Gives their number."""
    start = file.tell()
    try:
        data = file.seek(start, getattr(os, "SEEK_DATA", os.SEEK_SET))
    except OSError as error:
        data = file.seek(0, os.SEEK_END) if error.errno == errno.ENXIO else start
    blocks = (data - start) // size
    file.seek(start + blocks * size)
    return blocks


def _config(size: int) -> edge.EdgeConfig:
    half = edge.VectorStorageDatatype.Float16
    return edge.EdgeConfig(
        vectors={"dense": edge.EdgeVectorParams(size, edge.Distance.Dot, datatype=half)},
        sparse_vectors={"sparse": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        # A graph for each large owner and none across owners. Thresholds are in kilobytes of vectors.
        hnsw_config=edge.HnswIndexConfig(
            m=0, payload_m=16, ef_construct=100, full_scan_threshold=6000, max_indexing_threads=1
        ),
        optimizers=edge.EdgeOptimizersConfig(default_segment_number=2, indexing_threshold=3000),
        max_search_threads=1,
        wal_enabled=False,
    )


def _point(point: Point) -> edge.Point:
    return edge.Point(
        point.key,
        {"dense": point.dense, "sparse": edge.SparseVector(*point.sparse)},
        {"owner": str(point.owner), "labels": point.labels, "numbers": point.numbers},
    )


def _filter(owner: int, *conditions: "edge.ConditionType") -> edge.Filter:
    return edge.Filter(must=[edge.FieldCondition("owner", match=edge.MatchValue(str(owner))), *conditions])


def _labelled(labels: Sequence[str]) -> edge.FieldCondition:
    return edge.FieldCondition("labels", match=edge.MatchAny(list(labels)))


def _conditions(lookup: Lookup) -> Iterator["edge.ConditionType"]:
    yield from map(_labelled, lookup.labels)
    if lookup.key is not None:
        yield edge.HasIdCondition({lookup.key})
    if lookup.scopes is not None:
        unscoped = edge.Filter(must_not=[_labelled([SCOPED])])
        yield edge.Filter(should=[unscoped, _labelled(lookup.scopes)]) if lookup.scopes else unscoped
    for field, bounds in lookup.ranges:
        within = edge.FieldCondition(f"numbers.{field}", range=edge.RangeFloat(**bounds))
        yield edge.Filter(should=[within, edge.IsEmptyCondition(f"numbers.{AT}")])


def _query(owner: int, lookup: Lookup) -> edge.QueryRequest:
    if isinstance(lookup.vector, Sparse):
        query = edge.Query.Nearest(edge.SparseVector(*lookup.vector), using="sparse")
        params = edge.SearchParams(idf=edge.IdfParams(_filter(owner)))
    else:
        query = edge.Query.Nearest(lookup.vector, using="dense")
        # Labels cut holes in an owner's graph. Without ACORN, a walk stops at them and misses most hits.
        acorn = edge.AcornSearchParams(enable=bool(lookup.labels) or lookup.scopes is not None)
        # Qdrant cannot tell how few points a range leaves, so it must not walk the graph for them.
        params = edge.SearchParams(acorn=acorn, exact=bool(lookup.ranges))
    return edge.QueryRequest(
        lookup.limit, query=query, filter=_filter(owner, *_conditions(lookup)), params=params
    )
