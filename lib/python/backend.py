"""Gives pip the files that `make install` installs, as a wheel. With no build requirement, pip
needs no index."""

import base64
import email
import hashlib
import zipfile
from pathlib import Path


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    metadata = Path("metadata/PKG-INFO").read_bytes()
    name = "execd-" + email.message_from_bytes(metadata)["Version"]
    sources = [*Path().glob("execd/*.py"), Path("execd/py.typed"), Path("pytest_execd.py")]
    files = {str(path): path.read_bytes() for path in sources} | {
        f"{name}.dist-info/METADATA": metadata,
        f"{name}.dist-info/entry_points.txt": Path("metadata/entry_points.txt").read_bytes(),
        f"{name}.dist-info/WHEEL":
            b"Wheel-Version: 1.0\nGenerator: execd\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    wheel, record = f"{name}-py3-none-any.whl", f"{name}.dist-info/RECORD"
    with zipfile.ZipFile(Path(wheel_directory, wheel), "w") as archive:
        rows = ""
        for path, data in files.items():
            archive.writestr(path, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            rows += f"{path},sha256={digest},{len(data)}\n"
        archive.writestr(record, f"{rows}{record},,\n")
    return wheel
