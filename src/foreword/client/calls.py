"""Every call of the HTTP API, described once for the blocking client and the async one."""

from __future__ import annotations

import time
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

from foreword.client import options as o
from foreword.client.messages import Turns, as_messages
from foreword.client.steps import Steps, operation
from foreword.client.wire import Wire, given, segment
from foreword.contracts.documents import MAX_DOCUMENT_BYTES, OVERSIZED
from foreword.errors import TooLarge, Unavailable

if TYPE_CHECKING:
    from foreword.contracts.documents import CollectionEntry, DocumentEntry, DocumentStored
    from foreword.contracts.graph import Added, Graph
    from foreword.contracts.jobs import Failure, JobRun, Nightly, Retried, ServiceStatus
    from foreword.contracts.receipts import Comparison, Receipt, ReceiptEntry
    from foreword.contracts.replies import (
        Erased,
        History,
        Imported,
        Memory,
        Notes,
        Page,
        Profile,
        Results,
        Scopes,
        SessionDetail,
        SessionEntry,
        SkillEntry,
        Skills,
        Stored,
        ToolResult,
        UserDetail,
        UserEntry,
    )
    from foreword.contracts.review import Accepted, Noted, Proposal


class Calls:
    _wire: Wire

    def _get(self, path: str, /, **query: Any) -> Steps[Any]:
        return self._wire.get(path, query)

    def _send(self, method: str, path: str, /, **body: Any) -> Steps[Any]:
        """For a call whose repeat changes nothing more."""
        return self._wire.send(method, path, given(body), repeatable=True)

    def _send_once(self, method: str, path: str, /, **body: Any) -> Steps[Any]:
        """For a call whose repeat would act again, or give a wrong answer."""
        return self._wire.send(method, path, given(body) or None, repeatable=False)

    @operation
    def call(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        query: Mapping[str, Any] | None = None,
        repeatable: bool = False,
    ) -> Steps[Any]:
        """Any route, as `search` or `/v1/search`. A lost reply is retried for a GET, or if `repeatable`."""
        request = self._wire.request(method, path, body, query)
        return self._wire.exchange(request, repeatable or request.method == "GET")

    @operation
    def add_messages(
        self, user_id: str, session_id: str, turns: Turns, *, scope: str | None = None, bulk: bool = False
    ) -> Steps[Stored]:
        messages = as_messages(turns)
        return self._send(
            "POST",
            "messages",
            user_id=user_id,
            session_id=session_id,
            scope=scope,
            messages=messages,
            bulk=bulk,
        )

    @operation
    def search(
        self, user_id: str, query: str, *, session_id: str | None = None, **options: Unpack[o.SearchOptions]
    ) -> Steps[Results]:
        return self._send("POST", "search", user_id=user_id, query=query, session_id=session_id, **options)

    @operation
    def erase(
        self,
        user_id: str,
        *,
        scope: str | None = None,
        session_id: str | None = None,
        message_id: str | None = None,
    ) -> Steps[Erased]:
        return self._send_once(
            "POST", "erase", user_id=user_id, scope=scope, session_id=session_id, message_id=message_id
        )

    @operation
    def list_users(self, **finding: Unpack[o.Finding]) -> Steps[Page[UserEntry]]:
        return self._get("users", **finding)

    @operation
    def get_user(self, user_id: str) -> Steps[UserDetail]:
        return self._get("user", user_id=user_id)

    @operation
    def list_scopes(self, user_id: str) -> Steps[Scopes]:
        return self._get("scopes", user_id=user_id)

    @operation
    def get_profile(self, user_id: str, *, scope: str | None = None) -> Steps[Profile]:
        return self._get("profile", user_id=user_id, scope=scope)

    @operation
    def list_sessions(
        self, user_id: str | None = None, *, scope: str | None = None, **finding: Unpack[o.Finding]
    ) -> Steps[Page[SessionEntry]]:
        return self._get("sessions", user_id=user_id, scope=scope, **finding)

    @operation
    def get_session(self, user_id: str, session_id: str, **paging: Unpack[o.Paging]) -> Steps[SessionDetail]:
        return self._get(f"sessions/{segment(session_id)}", user_id=user_id, **paging)

    @operation
    def add_memory(self, user_id: str | None, text: str, **options: Unpack[o.MemoryOptions]) -> Steps[Memory]:
        """For a `collection`, `user_id` is None."""
        # A late repeat could take a slot back from a newer value.
        send = self._send_once if options.get("slot") else self._send
        return send("POST", "memories", user_id=user_id, text=text, **options)

    @operation
    def list_memories(
        self, user_id: str | None = None, **filters: Unpack[o.MemoryFilters]
    ) -> Steps[Page[Memory]]:
        return self._get("memories", user_id=user_id, **filters)

    @operation
    def get_memory(self, memory_id: str) -> Steps[Memory]:
        return self._get(f"memories/{segment(memory_id)}")

    @operation
    def edit_memory(self, memory_id: str, **changes: Unpack[o.MemoryChanges]) -> Steps[Memory]:
        """Changes only what is given. `expires_at=None` takes an expiry away."""
        return self._wire.send("PATCH", f"memories/{segment(memory_id)}", changes, repeatable=False)

    @operation
    def delete_memory(self, memory_id: str) -> Steps[None]:
        return self._send_once("DELETE", f"memories/{segment(memory_id)}")

    @operation
    def get_history(self, memory_id: str) -> Steps[History]:
        return self._get(f"memories/{segment(memory_id)}/history")

    @operation
    def undo(self, memory_id: str) -> Steps[Memory]:
        """Takes back a replacement, given the id of the old value or the new."""
        return self._send_once("POST", f"memories/{segment(memory_id)}/undo")

    @operation
    def cut_link(self, memory_id: str, other_id: str) -> Steps[None]:
        """Says that neither is a later word on the other."""
        return self._send_once("DELETE", f"memories/{segment(memory_id)}/links/{segment(other_id)}")

    @operation
    def put_document(
        self,
        name: str,
        content: str | bytes,
        *,
        collection: str | None = None,
        user_id: str | None = None,
        **options: Unpack[o.DocumentOptions],
    ) -> Steps[DocumentStored]:
        """`content` is text, or a file's bytes. Putting a name again replaces the document."""
        if isinstance(content, bytes) and len(content) > MAX_DOCUMENT_BYTES:
            raise TooLarge(OVERSIZED)
        body = {"text": content} if isinstance(content, str) else {"content": b64encode(content).decode()}
        return self._send(
            "PUT", "documents", name=name, collection=collection, user_id=user_id, **body, **options
        )

    @operation
    def list_documents(
        self, *, collection: str | None = None, user_id: str | None = None, **paging: Unpack[o.Paging]
    ) -> Steps[Page[DocumentEntry]]:
        return self._get("documents", collection=collection, user_id=user_id, **paging)

    @operation
    def delete_document(
        self,
        name: str,
        *,
        collection: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
    ) -> Steps[None]:
        query = {"name": name, "collection": collection, "user_id": user_id, "scope": scope}
        return self._wire.exchange(self._wire.request("DELETE", "documents", None, query), False)

    @operation
    def list_collections(self, **paging: Unpack[o.Paging]) -> Steps[Page[CollectionEntry]]:
        return self._get("collections", **paging)

    @operation
    def erase_collection(self, name: str) -> Steps[Erased]:
        return self._send_once("DELETE", f"collections/{segment(name)}")

    @operation
    def feedback(
        self,
        verdict: Literal["helpful", "wrong"],
        *,
        memory_id: str | None = None,
        receipt_id: str | None = None,
    ) -> Steps[Noted]:
        return self._send_once(
            "POST", "feedback", verdict=verdict, memory_id=memory_id, receipt_id=receipt_id
        )

    @operation
    def list_review(self, user_id: str | None = None, **paging: Unpack[o.Paging]) -> Steps[Page[Proposal]]:
        return self._get("review", user_id=user_id, **paging)

    @operation
    def propose(
        self, user_id: str, text: str, *, scope: str | None = None, collection: str | None = None
    ) -> Steps[Proposal]:
        return self._send_once(
            "POST", "review", user_id=user_id, text=text, scope=scope, collection=collection
        )

    @operation
    def accept(self, review_id: str, text: str | None = None) -> Steps[Accepted]:
        return self._send_once("POST", f"review/{segment(review_id)}/accept", text=text)

    @operation
    def reject(self, review_id: str) -> Steps[None]:
        return self._send_once("POST", f"review/{segment(review_id)}/reject")

    @operation
    def get_notes(self, user_id: str, name: str | None = None) -> Steps[Notes]:
        return self._get("notes", user_id=user_id, name=name)

    @operation
    def put_notes(self, user_id: str, text: str, *, version: int, name: str | None = None) -> Steps[Notes]:
        """`version` is the one that was read; if the notes have changed since, this raises Conflict."""
        return self._send_once("PUT", "notes", user_id=user_id, name=name, text=text, version=version)

    @operation
    def add_to_graph(
        self,
        user_id: str,
        *,
        entities: Sequence[Mapping[str, str]] | None = None,
        edges: Sequence[Mapping[str, str]] | None = None,
    ) -> Steps[Added]:
        return self._send("POST", "graph", user_id=user_id, entities=entities, edges=edges)

    @operation
    def get_graph(
        self, user_id: str, entity: str | None = None, *, hops: int | None = None, limit: int | None = None
    ) -> Steps[Graph]:
        return self._get("graph", user_id=user_id, entity=entity, hops=hops, limit=limit)

    @operation
    def delete_edge(self, edge_id: str) -> Steps[None]:
        return self._send_once("DELETE", f"graph/edges/{segment(edge_id)}")

    @operation
    def delete_entity(self, entity_id: str) -> Steps[None]:
        return self._send_once("DELETE", f"graph/entities/{segment(entity_id)}")

    @operation
    def run_tool(
        self,
        user_id: str,
        name: str,
        input: Mapping[str, Any],
        *,
        session_id: str | None = None,
        scopes: Sequence[str] | None = None,
        collections: Sequence[str] | None = None,
    ) -> Steps[ToolResult]:
        return self._send(
            "POST",
            "tools",
            user_id=user_id,
            session_id=session_id,
            scopes=scopes,
            collections=collections,
            name=name,
            input=input,
        )

    @operation
    def list_receipts(
        self, user_id: str, session_id: str, **paging: Unpack[o.Paging]
    ) -> Steps[Page[ReceiptEntry]]:
        return self._get("receipts", user_id=user_id, session_id=session_id, **paging)

    @operation
    def get_receipt(self, receipt_id: str) -> Steps[Receipt]:
        return self._get(f"receipts/{segment(receipt_id)}")

    @operation
    def compare_receipts(self, earlier_id: str, later_id: str) -> Steps[Comparison]:
        return self._get(f"receipts/{segment(earlier_id)}/compare/{segment(later_id)}")

    @operation
    def add_skill(self, files: Mapping[str, bytes]) -> Steps[SkillEntry]:
        """`files` maps a relative path to its content, as `foreword.skills.folder.read_folder` gives them."""
        return self._send(
            "POST", "skills", files={path: b64encode(data).decode() for path, data in files.items()}
        )

    @operation
    def list_skills(self, user_id: str | None = None) -> Steps[Skills]:
        return self._get("skills", user_id=user_id)

    @operation
    def enable_skill(
        self, name: str, *, enabled: bool = True, user_id: str | None = None
    ) -> Steps[SkillEntry]:
        return self._send("POST", "skills/enable", name=name, enabled=enabled, user_id=user_id)

    @operation
    def get_policy(self) -> Steps[dict[str, Any]]:
        return self._get("policy")

    @operation
    def change_policy(self, **changes: Unpack[o.PolicyChanges]) -> Steps[dict[str, Any]]:
        return self._send("PATCH", "policy", **changes)

    @operation
    def get_retention(self, user_id: str | None = None) -> Steps[o.Horizons]:
        return self._get("retention", user_id=user_id)

    @operation
    def set_retention(self, user_id: str | None = None, **horizons: Unpack[o.Horizons]) -> Steps[o.Horizons]:
        """Replaces all the horizons. A `user_id` alone returns that user to the tenant's."""
        return self._send("PUT", "retention", user_id=user_id, **horizons)

    @operation
    def import_records(self, records: Sequence[Mapping[str, Any]]) -> Steps[Imported]:
        return self._send("POST", "import", records=records)

    @operation
    def run_job(self, job: Literal[Nightly, "reindex"], *, dry_run: bool = False) -> Steps[JobRun]:
        return self._send("POST", f"jobs/{segment(job)}", dry_run=dry_run)

    @operation
    def list_failures(self, **paging: Unpack[o.Paging]) -> Steps[Page[Failure]]:
        return self._get("failures", **paging)

    @operation
    def retry_failures(self, failure_id: int | None = None) -> Steps[Retried]:
        return self._send_once("POST", "failures/retry", id=failure_id)

    @operation
    def status(self) -> Steps[ServiceStatus]:
        return self._get("status")

    @operation
    def wait(self, timeout: float = 300) -> Steps[ServiceStatus]:
        """Returns once no work is pending. Work that was given up on is counted under `failed`."""
        started = time.monotonic()
        status: ServiceStatus = yield from self._get("status")
        while status["pending"]:
            waited = time.monotonic() - started
            if waited >= timeout:
                raise Unavailable(f"{status['pending']:,} work items are still pending after {timeout:g} s")
            yield min(0.005 + waited / 10, 0.5)
            status = yield from self._get("status")
        return status
