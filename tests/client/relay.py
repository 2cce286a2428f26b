"""A loopback relay in front of a service, which spoils chosen replies."""

import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    """Each fault takes one request. "drop" passes it on and loses the reply, "hang" never answers,
    and a status is given in the service's place."""

    def __init__(self, service, *faults):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service, self.faults, self.seen = service, deque(faults), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.seen.append(self.headers)
        fault = self.server.faults.popleft() if self.server.faults else None
        if fault == "hang":
            self.server.closing.wait()
        elif isinstance(fault, int):
            self._reply(fault, b"<html>Not from Foreword</html>")
        else:
            headers = {"content-type": "application/json"}
            response = self.server.service.http.request(
                self.command, self.path, content=body, headers=headers
            )
            if fault != "drop":
                self._reply(response.status_code, response.content)

    do_GET = do_DELETE = do_POST

    def _reply(self, status, body):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
