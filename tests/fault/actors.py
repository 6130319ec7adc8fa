"""What stories.sh needs around the programs. The first argument names the function to run."""
import asyncio
import contextlib
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path


def start_site(body):
    class Page(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body) + body)

    server = socketserver.TCPServer(("127.0.0.1", 0), Page)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return str(server.server_address[1])


def with_sites(*command):
    """Runs the command, with the port of a site in the place of each of three words."""
    page = Path("../page").read_bytes()
    for word, body in ("ALLOWED", page), ("FORWARDED", page), ("REFUSED", b"SECRET"):
        port = start_site(body)
        command = [each.replace(word, port) for each in command]
    return status_of(subprocess.call(command))


def answer(questions):
    while (got := socket.recv_fds(questions, 65536, 1))[1]:
        with socket.socket(fileno=got[1][0]) as reply, contextlib.suppress(ConnectionError):
            reply.send(b"y" if b"basename yes" in got[0] else b"n")


def with_user(program, *words):
    """Runs the command after `--` with a daemon, whose options come before that."""
    at, path = words.index("--"), Path.home() / "socket"
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    daemon = subprocess.Popen(
        [program, "serve", "--socket", path, "--ask-fd", str(theirs.fileno()), *words[:at]],
        pass_fds=[theirs.fileno()])
    threading.Thread(target=answer, args=[ours], daemon=True).start()
    while not path.exists() and daemon.poll() is None:
        time.sleep(.01)
    os.environ["AGENT_SANDBOX_EXECD_SOCKET"] = str(path)
    status = daemon.returncode or subprocess.call(words[at + 1:])
    daemon.terminate()
    return status_of(daemon.wait() or status)


def as_program(helper_dir, line):
    """Uses the module. All but the errors that it documents count as a crash."""
    import execd

    try:
        with execd.Sandbox(helper_dir=helper_dir, history=True) as sandbox:
            result = asyncio.run(sandbox.run_async(f"{line}; cat src/b", text=True, check=True))
            print(result.stdout, end="")
            with sandbox.session() as shell, shell.stream("cat src/b", text=True, check=True) as job:
                print(*(chunk.data for chunk in job if chunk.stream == "stdout"), sep="", end="")
            print(result.stderr, end="", file=sys.stderr)
        execd.History().undo()
    except (OSError, execd.CalledProcessError) as error:
        return error
    return 0


def status_of(returncode):
    return 128 - returncode if returncode < 0 else returncode


if __name__ == "__main__":
    sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(99))
    sys.exit(globals()[sys.argv[1]](*sys.argv[2:]))
