"""Carries a request to an ASGI app on another thread's event loop, and streams its reply back."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future

import httpx2
from starlette.types import ASGIApp, Message


class Exchange(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """httpx2's own ASGI transport would hold a whole export in memory."""

    def __init__(self, app: ASGIApp, loop: asyncio.AbstractEventLoop, request: httpx2.Request) -> None:
        self._loop = loop
        self._sent: asyncio.Queue[Message | None] = asyncio.Queue()
        self._running = asyncio.run_coroutine_threadsafe(self._run(app, request), loop)

    async def _run(self, app: ASGIApp, request: httpx2.Request) -> None:
        scope = {
            "type": "http",
            "method": request.method,
            "path": request.url.path,
            "query_string": request.url.query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
        }
        received: asyncio.Queue[Message] = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": request.content})
        try:
            await app(scope, received.get, self._send)
        finally:
            self._sent.put_nowait(None)

    async def _send(self, message: Message) -> None:
        self._sent.put_nowait(message)
        if message.get("more_body"):
            await self._sent.join()

    async def _take(self) -> Message:
        """The app's next message, or an empty one once it has returned. What it raised is raised here."""
        message = await self._sent.get()
        self._sent.task_done()
        if message is None:
            await asyncio.wrap_future(self._running)
        return message or {}

    def next_message(self) -> Future[Message]:
        return asyncio.run_coroutine_threadsafe(self._take(), self._loop)

    def response(self, start: Message) -> httpx2.Response:
        return httpx2.Response(start["status"], headers=start["headers"], stream=self)

    def __iter__(self) -> Iterator[bytes]:
        while message := self.next_message().result():
            yield message["body"]

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while message := await asyncio.wrap_future(self.next_message()):
            yield message["body"]

    def close(self) -> None:
        self._running.cancel()

    async def aclose(self) -> None:
        self.close()
