"""The two clients: what they connect to, and how they close."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx2

from foreword.client.calls import Calls
from foreword.client.chat import AsyncChat, Chat
from foreword.client.steps import Awaiting, Blocking
from foreword.client.wire import Wire
from foreword.errors import Invalid


class _Client(Calls):
    _http_type: ClassVar[type[httpx2.Client | httpx2.AsyncClient]]

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        data: str | PathLike[str] | None = None,
        *,
        timeout: float = 60,
        retries: int = 3,
    ) -> None:
        """Reaches the service at `url` (or FOREWORD_URL), or runs one in this process on the folder `data`.

        The key is `api_key`, FOREWORD_API_KEY or, for a service on this machine, the one in its data folder.
        """
        self._http: Any
        if data is None:
            self._wire = Wire.find(url, api_key, timeout, retries)
            self._http = self._http_type(**self._wire.http_options())
        elif url:
            raise Invalid("give either url or data, not both")
        else:
            # Loaded by name: the client works without the service's code, which is slow to import.
            transport = import_module("foreword.in_process").open_folder(Path(data))
            self._wire = Wire("http://in-process", api_key or transport.key, None, timeout, retries)
            self._http = self._http_type(transport=transport)


class _Lines:
    """Splits at line feeds only: JSON may hold other characters that text would be split at."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[str]:
        self._rest += chunk
        if b"\n" not in chunk:  # or a long line would be searched again with each of its chunks
            return []
        *lines, self._rest = self._rest.split(b"\n")
        return [line.decode() for line in lines]


class Foreword(_Client, Blocking):
    """The blocking client. Threads may share one."""

    _http_type = httpx2.Client

    def session(self, user_id: str, session_id: str, *, scope: str | None = None) -> Chat:
        return Chat(self._http, self._wire, user_id, session_id, scope)

    def export(self, user_id: str, *, scope: str | None = None) -> Iterator[str]:
        """All that is held about a user or in one of their scopes, as lines of JSON."""
        return self.stream_lines("export", {"user_id": user_id, "scope": scope})

    def stream_lines(self, path: str, query: Mapping[str, Any] | None = None) -> Iterator[str]:
        """The lines of a GET's reply as they arrive, without their ends."""
        request, lines = self._wire.request("GET", path, query=query), _Lines()
        try:
            with closing(self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    response.read()
                    raise self._wire.refusal(response)
                for chunk in response.iter_bytes():
                    yield from lines.feed(chunk)
        except httpx2.RequestError as error:
            raise self._wire.unreachable(error) from error

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncForeword(_Client, Awaiting):
    """The same calls, to be awaited."""

    _http_type = httpx2.AsyncClient

    def session(self, user_id: str, session_id: str, *, scope: str | None = None) -> AsyncChat:
        return AsyncChat(self._http, self._wire, user_id, session_id, scope)

    def export(self, user_id: str, *, scope: str | None = None) -> AsyncIterator[str]:
        return self.stream_lines("export", {"user_id": user_id, "scope": scope})

    async def stream_lines(self, path: str, query: Mapping[str, Any] | None = None) -> AsyncIterator[str]:
        request, lines = self._wire.request("GET", path, query=query), _Lines()
        try:
            async with aclosing(await self._http.send(request, stream=True)) as response:
                if not response.is_success:
                    await response.aread()
                    raise self._wire.refusal(response)
                async for chunk in response.aiter_bytes():
                    for line in lines.feed(chunk):
                        yield line
        except httpx2.RequestError as error:
            raise self._wire.unreachable(error) from error

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
