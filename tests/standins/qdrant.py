"""A strict stand-in for the Qdrant server's HTTP API, with Qdrant Edge as its engine.

Bodies must fit the client's own models. It refuses every route and field that it does not implement,
queries that name no owner, and payloads that could be text.
"""

import json
import re
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import qdrant_edge as edge
from pydantic import TypeAdapter, ValidationError
from qdrant_client import models

from tests.services import free_port

MAX_BODY = 32 << 20
OPAQUE = re.compile(r"[!-~]{1,128}")
NUMBER_FIELD = re.compile(r"at|[nt][0-9a-f]{32}")
CLAUSES = ("must", "should", "must_not")
COMPLETED = {"operation_id": 0, "status": "completed"}


class Refused(Exception):
    def __init__(self, reason, status=400):
        super().__init__(reason)
        self.status = status


def _require(condition, reason, status=400):
    if not condition:
        raise Refused(reason, status)


def _only(model, *implemented):
    others = model.model_dump(exclude=set(implemented), exclude_defaults=True, exclude_none=True)
    _require(not others, f"not implemented: {sorted(others)}")


def _filter(source):
    _require(source and source.must, "a filter on one owner is required")
    _only(source, "must")
    _require(
        any(getattr(each, "key", None) == "owner" for each in source.must),
        "a filter on one owner is required",
    )
    return _condition(source)


def _condition(source):
    if isinstance(source, models.Filter):
        _only(source, *CLAUSES)
        clauses = {name: listed for name in CLAUSES if (listed := getattr(source, name))}
        return edge.Filter(**{name: [*map(_condition, listed)] for name, listed in clauses.items()})
    if isinstance(source, models.HasIdCondition):
        return edge.HasIdCondition(set(source.has_id))
    if isinstance(source, models.IsEmptyCondition):
        return edge.IsEmptyCondition(source.is_empty.key)
    if source.key.startswith("numbers."):
        _only(source, "key", "range")
        return edge.FieldCondition(source.key, range=edge.RangeFloat(**source.range.model_dump()))
    _only(source, "key", "match")
    if source.key == "owner":
        _only(source.match, "value")
        return edge.FieldCondition(source.key, match=edge.MatchValue(source.match.value))
    _only(source.match, "any")
    return edge.FieldCondition(source.key, match=edge.MatchAny(source.match.any))


class Collection:
    def __init__(self, config):
        _only(config, "vectors", "sparse_vectors", "hnsw_config")
        self.config = config
        self.indexes = {}
        self._folder = tempfile.TemporaryDirectory(prefix="foreword-qdrant-")
        dense = {
            name: edge.EdgeVectorParams(params.size, getattr(edge.Distance, params.distance.value))
            for name, params in config.vectors.items()
        }
        sparse = {
            name: edge.EdgeSparseVectorParams(
                modifier=edge.Modifier.Idf if params.modifier == "idf" else None
            )
            for name, params in (config.sparse_vectors or {}).items()
        }
        self._shard = edge.EdgeShard.create(
            self._folder.name, edge.EdgeConfig(dense, sparse, max_search_threads=1, wal_enabled=False)
        )

    def remove(self):
        self._shard.close()
        self._folder.cleanup()

    def index(self, request):
        if isinstance(request.field_schema, models.FloatIndexParams):
            schema = edge.FloatIndexParams()
        else:
            _require(isinstance(request.field_schema, models.KeywordIndexParams), "not an index of ours")
            schema = edge.KeywordIndexParams(is_tenant=request.field_schema.is_tenant)
        self.indexes[request.field_name] = request.field_schema
        return self._update(edge.UpdateOperation.create_field_index(request.field_name, schema))

    def upsert(self, request):
        _only(request, "points")
        _require(request.points, "Empty update request")
        return self._update(edge.UpdateOperation.upsert_points([self._point(p) for p in request.points]))

    def delete(self, selector):
        _only(selector, "points", "filter")
        if isinstance(selector, models.FilterSelector):
            return self._update(edge.UpdateOperation.delete_points_by_filter(_filter(selector.filter)))
        return self._update(edge.UpdateOperation.delete_points(selector.points))

    def count(self, request):
        _only(request, "exact")
        return {"count": self._shard.count(edge.CountRequest())}

    def query(self, batch):
        _only(batch, "searches")
        return [{"points": self._hits(request)} for request in batch.searches]

    def _update(self, operation):
        self._shard.update(operation)
        return COMPLETED

    def _vector(self, name, vector):
        if isinstance(vector, models.SparseVector):
            _require(name in self.config.sparse_vectors, f"Not existing vector name: {name}")
            unique = len(set(vector.indices)) == len(vector.indices) == len(vector.values)
            _require(unique, "indices must be unique, each with a value", 422)
            return edge.SparseVector(vector.indices, vector.values)
        _require(name in self.config.vectors, f"Not existing vector name: {name}")
        fits = isinstance(vector, list) and len(vector) == self.config.vectors[name].size
        _require(fits, "Vector dimension error")
        return vector

    def _point(self, point):
        _require(isinstance(point.id, int) and 0 <= point.id < 1 << 64, "not a valid point id")
        payload = point.payload or {}
        _require(set(payload) - {"numbers"} == {"owner", "labels"}, "a payload holds these and no more")
        for name, numbers in payload.get("numbers", {}).items():
            is_opaque = NUMBER_FIELD.fullmatch(name) and all(isinstance(n, int | float) for n in numbers)
            _require(is_opaque, "a payload holds no text")
        values = [payload["owner"], *payload["labels"]]
        _require(all(isinstance(v, str) and OPAQUE.fullmatch(v) for v in values), "a payload holds no text")
        vectors = {name: self._vector(name, vector) for name, vector in point.vector.items()}
        return edge.Point(point.id, vectors, payload)

    def _hits(self, request):
        _only(request, "query", "using", "filter", "limit", "params")
        _require(request.limit and request.limit > 0, "limit must be 1 or larger", 422)
        _require(isinstance(request.query, models.NearestQuery), "only nearest queries")
        _only(request.query, "nearest")
        params = request.params or models.SearchParams()
        _only(params, "idf", "acorn", "exact")  # this engine builds no graph, so it is always exact
        idf = params.idf and edge.IdfParams(_filter(params.idf.corpus))
        query = edge.QueryRequest(
            request.limit,
            query=edge.Query.Nearest(self._vector(request.using, request.query.nearest), request.using),
            filter=_filter(request.filter),
            params=edge.SearchParams(idf=idf),
        )
        return [{"id": hit.id, "version": 0, "score": hit.score} for hit in self._shard.query(query)]


ROUTES = {
    ("PUT", "/index"): (Collection.index, TypeAdapter(models.CreateFieldIndex)),
    ("PUT", "/points"): (Collection.upsert, TypeAdapter(models.PointsList)),
    ("POST", "/points/delete"): (Collection.delete, TypeAdapter(models.PointsSelector)),
    ("POST", "/points/count"): (Collection.count, TypeAdapter(models.CountRequest)),
    ("POST", "/points/query/batch"): (Collection.query, TypeAdapter(models.QueryRequestBatch)),
}


class QdrantStandIn:
    """Serves inside a `with` block. `stop` and `start` keep the port and the data."""

    def __init__(self, api_key=None):
        self.port = free_port()
        self.api_key = api_key
        self.version = "1.19.0"
        self.collections = {}
        self._lock = threading.Lock()
        self._server = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.wipe()

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.stand_in = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def wipe(self):
        with self._lock:
            while self.collections:
                self.collections.popitem()[1].remove()

    def answer(self, method, target, api_key, body):
        _require(self.api_key in (None, api_key), "Invalid api-key", 401)
        _require(len(body) <= MAX_BODY, "payload is larger than allowed")
        url = urlsplit(target)
        _require(set(parse_qs(url.query)) <= {"wait", "timeout"}, "unknown query parameter")
        _require(path := re.fullmatch(r"/collections/([\w.-]+)(/.*)?", url.path), "unknown route", 501)
        with self._lock:
            return self._route(method, *path.groups(""), body)

    def _route(self, method, name, action, body):
        collection = self.collections.get(name)
        match method, action:
            case "GET", "/exists":
                return {"exists": collection is not None}
            case "PUT", "":
                _require(not collection, f"Collection `{name}` already exists!", 409)
                self.collections[name] = Collection(models.CreateCollection.model_validate_json(body))
                return True
            case "DELETE", "":
                if collection:
                    self.collections.pop(name).remove()
                return collection is not None
        _require((method, action) in ROUTES, "unknown route", 501)
        handle, model = ROUTES[method, action]
        _require(collection, f"Not found: Collection `{name}` doesn't exist!", 404)
        return handle(collection, model.validate_json(body))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill clients on purpose
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if (self.command, self.path) == ("GET", "/"):
                status, reply = 200, {"title": "stand-in", "version": self.server.stand_in.version}
            else:
                result = self.server.stand_in.answer(self.command, self.path, self.headers["api-key"], body)
                status, reply = 200, {"result": result, "status": "ok"}
        except Refused as refusal:
            status, reply = refusal.status, {"status": {"error": str(refusal)}}
        except ValidationError as error:
            status, reply = 400, {"status": {"error": f"Format error in JSON body: {error}"}}
        content = json.dumps({**reply, "time": 0.0}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = do_DELETE = _serve

    def log_message(self, *_):
        pass
