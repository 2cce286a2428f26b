"""The index on a Qdrant server: one collection for all owners, with a graph for each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from foreword.errors import IndexUnavailable
from foreword.index.protocol import AT, SCOPED, Hits, Lookup, Point, Sparse
from foreword.settings import Settings

_SEARCH_SECONDS = 2
_WRITE_SECONDS = 30
_WRITE_BATCH = 256  # far below the server's 32 MB limit on a request
# Qdrant's own words. Any other 404 comes from something in front of it, which may still have the points.
_NO_COLLECTION = re.compile(rb'"error"\s*:\s*"[^"]*Collection[^"]*(doesn.t exist|not found)')


class _NoCollection(IndexUnavailable):
    pass


class ServerIndex:
    """The first upsert makes the collection. While there is none, `search` raises `IndexUnavailable`."""

    def __init__(self, url: str, api_key: str | None, collection: str, size: int) -> None:
        self._client = QdrantClient(
            url,
            port=None,  # or a URL without one would go to 6333, and not to its scheme's
            api_key=api_key,
            timeout=_WRITE_SECONDS,
            check_compatibility=False,
            cloud_inference=True,  # spares the client a walk through every request for text to embed
        )
        self._collection = collection
        self._size = size
        self._prepared = False

    def search(self, owner: int, lookups: Sequence[Lookup]) -> list[Hits]:
        requests = [_query(owner, lookup) for lookup in lookups]
        with _named_errors():
            found = self._client.query_batch_points(self._collection, requests, timeout=_SEARCH_SECONDS)
        return [[(int(hit.id), hit.score) for hit in response.points] for response in found]

    def upsert(self, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _WRITE_BATCH):
            batch = [_point(point) for point in points[start : start + _WRITE_BATCH]]
            try:
                self._upsert(batch)
            except _NoCollection:
                self._prepared = False
                self._upsert(batch)

    def delete(self, keys: Sequence[int]) -> None:
        if keys:
            self._delete(models.PointIdsList(points=list(keys)))

    def delete_owner(self, owner: int) -> None:
        self._delete(models.FilterSelector(filter=_filter(owner)))

    def count(self) -> int:
        with suppress(_NoCollection), _named_errors():
            return self._client.count(self._collection).count
        return 0

    def server_version(self) -> str:
        with _named_errors():
            return self._client.info().version

    def optimize(self) -> None:
        """The server optimizes by itself."""

    def drop(self) -> None:
        with suppress(_NoCollection), _named_errors():
            self._client.delete_collection(self._collection)

    def close(self) -> None:
        self._client.close()

    def _upsert(self, batch: list[models.PointStruct]) -> None:
        with _named_errors():
            if not self._prepared:
                self._prepare()
            _require_applied(self._client.upsert(self._collection, batch))

    def _delete(self, selector: models.PointsSelector) -> None:
        with suppress(_NoCollection), _named_errors():
            _require_applied(self._client.delete(self._collection, selector))

    def _prepare(self) -> None:
        """Every step may be repeated, so a process also finishes what another one began."""
        dense = models.VectorParams(
            size=self._size, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
        )
        try:
            self._client.create_collection(
                self._collection,
                vectors_config={"dense": dense},
                sparse_vectors_config={"sparse": models.SparseVectorParams(modifier=models.Modifier.IDF)},
                hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
            )
        except UnexpectedResponse:
            if not self._client.collection_exists(self._collection):
                raise
        keyword = models.KeywordIndexType.KEYWORD
        for field, schema in (
            ("owner", models.KeywordIndexParams(type=keyword, is_tenant=True)),
            ("labels", models.KeywordIndexParams(type=keyword, enable_hnsw=False)),
            (f"numbers.{AT}", models.FloatIndexParams(type=models.FloatIndexType.FLOAT, enable_hnsw=False)),
        ):
            self._client.create_payload_index(self._collection, field, schema)
        self._prepared = True


def open_collection(settings: Settings, space: str, size: int) -> ServerIndex:
    url, key = settings.qdrant_url, settings.qdrant_api_key
    assert url is not None
    return ServerIndex(url, key.get_secret_value() if key else None, f"foreword_{space}", size)


@contextmanager
def _named_errors() -> Iterator[None]:
    try:
        yield
    except UnexpectedResponse as error:
        if error.status_code == HTTPStatus.NOT_FOUND and _NO_COLLECTION.search(error.content):
            raise _NoCollection("Qdrant does not have the collection") from error
        raise IndexUnavailable(f"Qdrant answered {error.status_code} {error.reason_phrase}") from error
    except QdrantException as error:
        raise IndexUnavailable("Qdrant is limiting requests") from error
    except ApiException as error:
        raise IndexUnavailable("Qdrant cannot be reached") from error
    except (ValueError, AssertionError) as error:  # how the client meets a reply that it cannot read
        raise IndexUnavailable("what answers at FOREWORD_QDRANT_URL is not Qdrant") from error


def _require_applied(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise IndexUnavailable("Qdrant did not apply a write in time")


def _sparse(vector: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=vector.indices, values=vector.values)


def _point(point: Point) -> models.PointStruct:
    return models.PointStruct(
        id=point.key,
        vector={"dense": point.dense, "sparse": _sparse(point.sparse)},
        payload={"owner": str(point.owner), "labels": point.labels, "numbers": point.numbers},
    )


def _filter(owner: int, *conditions: models.Condition) -> models.Filter:
    owned = models.FieldCondition(key="owner", match=models.MatchValue(value=str(owner)))
    return models.Filter(must=[owned, *conditions])


def _labelled(labels: Sequence[str]) -> models.FieldCondition:
    return models.FieldCondition(key="labels", match=models.MatchAny(any=list(labels)))


def _conditions(lookup: Lookup) -> Iterator[models.Condition]:
    yield from map(_labelled, lookup.labels)
    if lookup.key is not None:
        yield models.HasIdCondition(has_id=[lookup.key])
    if lookup.scopes is not None:
        unscoped = models.Filter(must_not=[_labelled([SCOPED])])
        yield models.Filter(should=[unscoped, _labelled(lookup.scopes)]) if lookup.scopes else unscoped
    for field, bounds in lookup.ranges:
        within = models.FieldCondition(key=f"numbers.{field}", range=models.Range(**bounds))
        older = models.IsEmptyCondition(is_empty=models.PayloadField(key=f"numbers.{AT}"))
        yield models.Filter(should=[within, older])


def _query(owner: int, lookup: Lookup) -> models.QueryRequest:
    request = models.QueryRequest(filter=_filter(owner, *_conditions(lookup)), limit=lookup.limit)
    if isinstance(lookup.vector, Sparse):
        request.query, request.using = models.NearestQuery(nearest=_sparse(lookup.vector)), "sparse"
        request.params = models.SearchParams(idf=models.IdfCorpusParams(corpus=_filter(owner)))
    else:
        request.query, request.using = models.NearestQuery(nearest=lookup.vector), "dense"
        acorn = models.AcornSearchParams(enable=bool(lookup.labels) or lookup.scopes is not None)
        request.params = models.SearchParams(acorn=acorn, exact=bool(lookup.ranges))
    return request
