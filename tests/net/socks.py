"""A SOCKS 5 server on 127.0.0.1:1080 that asks for a password.

Usage: socks.py USER PASSWORD
"""

import socket
import socketserver
import sys
import threading


def copy(source, sink):
    try:
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        pass


class Handler(socketserver.BaseRequestHandler):
    def take(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def counted(self):
        return self.take(self.take(1)[0])

    def handle(self):
        client = self.request
        assert self.take(1) == b"\5" and 2 in self.counted()
        client.sendall(b"\5\2")
        assert self.take(1) == b"\1"
        known = [self.counted().decode(), self.counted().decode()] == sys.argv[1:]
        client.sendall(b"\1\0" if known else b"\1\1")
        if not known:
            return
        assert self.take(3) == b"\5\1\0"
        named = self.take(1) == b"\3"
        host = self.counted().decode() if named else socket.inet_ntoa(self.take(4))
        try:
            server = socket.create_connection((host, int.from_bytes(self.take(2), "big")))
        except OSError:
            client.sendall(b"\5\5\0\1" + bytes(6))
            return
        client.sendall(b"\5\0\0" + (b"\3\2me" if named else b"\1" + bytes(4)) + bytes(2))
        threading.Thread(target=copy, args=(client, server), daemon=True).start()
        copy(server, client)


socketserver.ThreadingTCPServer(("127.0.0.1", 1080), Handler).serve_forever()
