import hashlib
import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import invoke

PICTURE = os.urandom(50_000)


def archive_of(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for member in members:
            info = tarfile.TarInfo(member) if isinstance(member, str) else member
            info.size = len(PICTURE) * info.isfile()
            tar.addfile(info, io.BytesIO(PICTURE))
    return buffer.getvalue()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.resumes
        server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(server.content) - start))
        self.end_headers()
        self.wfile.write(server.content[start:][: 20_000 if len(server.starts) == 1 else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def fetch(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def fetch(content, resumes=True, digest=None):
        server.content, server.resumes, server.starts = content, resumes, []
        expected = [
            "--size",
            len(content),
            "--sha256",
            digest or hashlib.sha256(content).hexdigest(),
        ]
        url = f"http://127.0.0.1:{server.server_port}/PKLot.tar.gz"
        return invoke("pklot download", tmp_path / "data", "--url", url, *expected), server.starts

    yield fetch
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("resumes", "starts"), [(True, [0, 20_000]), (False, [0, 0])])
def test_a_dropped_download_is_resumed(fetch, tmp_path, resumes, starts):
    result, seen = fetch(archive_of("PKLot/PKLot/PUCPR/a.jpg"), resumes)
    assert (result.exit_code, seen) == (0, starts)
    assert (tmp_path / "data/PKLot/PKLot/PUCPR/a.jpg").read_bytes() == PICTURE


def test_a_wrong_digest_unpacks_nothing(fetch, tmp_path):
    result, _ = fetch(archive_of("PKLot/a.jpg"), digest="0" * 64)
    assert result.exit_code == 1 and "SHA-256" in result.stderr
    assert not list((tmp_path / "data").glob("PKLot*"))


def test_an_archive_cannot_reach_outside(fetch, tmp_path):
    link = tarfile.TarInfo("PKLot/link")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    for member in ("../../escaped.jpg", link):
        result, _ = fetch(archive_of("PKLot/a.jpg", member))
        assert result.exit_code == 1 and not (tmp_path / "data/PKLot").exists()
        (tmp_path / "data/PKLot.tar.gz").unlink()
    assert not list(tmp_path.rglob("escaped.jpg"))
