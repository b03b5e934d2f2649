"""Downloads come from a server on loopback that the tests start."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from geomml import datasets
from geomml.datasets import _voice

CONTENT = b'"a","b","label"\n1,2,"male"\n3,4,"female"\n'


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            self.send_response(served.status)
            self.end_headers()
            self.wfile.write(served.content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.status, served.content = 0, 200, CONTENT
        monkeypatch.setattr(_voice, "URL", f"http://127.0.0.1:{served.server_port}/voice.csv")
        monkeypatch.setattr(_voice, "SHA256", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("breast-cancer", (569, 30), 2),
        ("digits", (1797, 64), 10),
        ("diabetes", (768, 8), 2),
    ],
)
def test_built_in_tables(name, shape, classes):
    X, y = datasets.load(name)
    assert (X.shape, len(y), len(set(y))) == (shape, shape[0], classes)


def test_voice_is_downloaded_once_and_again_if_damaged(server, tmp_path):
    for _ in range(2):
        X, y = datasets.load("voice")
    assert (X.tolist(), y.tolist(), server.requests) == ([[1, 2], [3, 4]], ["male", "female"], 1)
    (tmp_path / "geomml" / "voice.csv").write_bytes(CONTENT[:-5])
    np.testing.assert_array_equal(datasets.load("voice")[0], X)
    assert server.requests == 2


@pytest.mark.parametrize(
    ("fault", "message"), [({"content": b"other"}, "wrong SHA-256"), ({"status": 404}, "not be downloaded")]
)
def test_a_bad_download_is_not_kept(server, tmp_path, fault, message):
    vars(server).update(fault)
    with pytest.raises(OSError, match=f"{message}.*GEOMML_DATA"):
        datasets.load("voice")
    assert list(tmp_path.iterdir()) == []


def test_a_named_folder_is_used_instead(server, tmp_path, monkeypatch):
    with pytest.raises(OSError, match=r"no voice\.csv"):
        datasets.load("voice", data_dir=tmp_path)
    (tmp_path / "voice.csv").write_bytes(CONTENT)
    monkeypatch.setenv("GEOMML_DATA", str(tmp_path))
    assert (datasets.load("voice")[0].shape, server.requests) == ((2, 2), 0)
