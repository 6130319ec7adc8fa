"""Serves a directory over HTTP and HTTPS, with git's smart protocol for *.git.

/echo answers with the body of the request.

Usage: web.py DIRECTORY KEY
"""

import functools
import http.server
import os
import ssl
import subprocess
import sys
import threading

directory, key = sys.argv[1:]


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def do_GET(self):
        if ".git/" in self.path:
            self.do_POST()
        else:
            super().do_GET()

    def do_POST(self):
        if self.path == "/echo":
            body = self.read_body()
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + body)
            return
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.check_output(
            ["git", "http-backend"], input=self.read_body(), env=os.environ | variables
        )
        head, _, body = output.partition(b"\r\n\r\n")
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n%s\r\n\r\n%s" % (len(body), head, body)
        )


def server(port):
    handler = functools.partial(Handler, directory=directory)
    return http.server.ThreadingHTTPServer(("", port), handler)


threading.Thread(target=server(8080).serve_forever, daemon=True).start()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{directory}/cert.pem", key)
secure = server(8443)
secure.socket = context.wrap_socket(secure.socket, server_side=True)
secure.serve_forever()
