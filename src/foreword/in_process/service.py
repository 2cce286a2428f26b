"""The whole service inside the caller's process: the same app, engine and workers, with no port."""

import asyncio
import atexit
import secrets
import threading
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import httpx2

from foreword.engine import Engine
from foreword.errors import Unavailable
from foreword.in_process.bridge import Exchange
from foreword.jobs.status import status
from foreword.settings import load_settings
from foreword.store.users import Access

FINISH_SECONDS = 5


class _Service:
    """Has an event loop of its own, so it works whether or not the caller's thread runs one."""

    def __init__(self, folder: Path) -> None:
        self.key = secrets.token_urlsafe()
        self.clients = 0
        settings = load_settings(embedded=True, data=folder, api_key=self.key)
        with ExitStack() as opened:
            self._engine = opened.enter_context(
                Engine(settings, meanwhile=lambda: import_module("foreword.api.application"))
            )
            from foreword.api.application import create_app
            from foreword.workers.embedded import run_workers

            run_workers(self._engine)
            self._app = create_app(self._engine)
            opened.pop_all()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        atexit.register(self.stop)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stopping.wait())

    def submit(self, request: httpx2.Request) -> Exchange:
        if not self._thread.is_alive():
            raise Unavailable("the data folder was closed at exit, or was opened before this process forked")
        return Exchange(self._app, self._loop, request)

    def stop(self) -> None:
        """Finishes pending work, briefly. The rest stays in the folder for its next opening."""
        if not self._thread.is_alive():
            return
        atexit.unregister(self.stop)
        self._loop.call_soon_threadsafe(self._stopping.set)
        deadline = time.monotonic() + FINISH_SECONDS
        with self._engine:
            self._thread.join(FINISH_SECONDS)
            while status(self._engine, Access())["pending"] and time.monotonic() < deadline:
                time.sleep(0.01)


_services: dict[Path, _Service] = {}
_lock = threading.Lock()


class InProcess(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Clients of one folder share a service, as when a notebook's cell runs again. The last stops it."""

    def __init__(self, data: Path) -> None:
        self._folder = data.expanduser().resolve()
        with _lock:
            if self._folder not in _services:
                _services[self._folder] = _Service(self._folder)
            self._service = _services[self._folder]
            self._service.clients += 1
        self.key = self._service.key

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._service.submit(request)
        return exchange.response(exchange.next_message().result())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        exchange = self._service.submit(request)
        return exchange.response(await asyncio.wrap_future(exchange.next_message()))

    def close(self) -> None:
        with _lock:
            self._service.clients -= 1
            if not self._service.clients:
                _services.pop(self._folder).stop()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)
