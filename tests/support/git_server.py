"""Git's smart HTTP protocol on loopback, for a client that has the token."""

import base64
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class GitServer(ThreadingHTTPServer):
    """Serves the repositories in `root`. `credentials` lists what each request came with."""

    def __init__(self, root, token, environment):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = token
        self.credentials = []
        self.is_open = threading.Event()
        self.is_open.set()
        self.environment = {
            **environment,
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.is_open.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client may be killed while its request is held."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        given = self.headers.get("Authorization", "").removeprefix("Basic ")
        credential = base64.b64decode(given).decode()
        self.server.credentials.append(credential)
        self.server.is_open.wait()
        if credential.partition(":")[2] != self.server.token:
            self._send(401, ['WWW-Authenticate: Basic realm="git"'], b"")
            return
        path, _, query = self.path.partition("?")
        variables = {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"],
            env={**self.server.environment, **variables},
            input=self.rfile.read(int(self.headers.get("Content-Length", 0))),
            capture_output=True,
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        self._send(404 if b"Status: 404" in head else 200, head.decode().split("\r\n"), body)

    do_POST = do_GET

    def _send(self, status, headers, body):
        self.send_response(status)
        for header in headers:
            self.send_header(*header.split(": ", 1))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
