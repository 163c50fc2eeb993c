import http.server
import logging
import threading

import pytest

from stc_geometric.datasets import NTURGBD, NorthwesternUCLA
from stc_geometric.datasets.processing import Processor


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path_factory, caplog):
    """No test here reaches the real addresses or the user's cache folder."""
    folder = tmp_path_factory.mktemp("outside")
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: folder / "cache")
    for dataset in (NorthwesternUCLA, NTURGBD):
        monkeypatch.setattr(dataset, "url", (folder / "offline").as_uri())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(logging.getLogger("stc_geometric"), "propagate", True)
    caplog.set_level(logging.INFO, "stc_geometric")


@pytest.fixture
def processed(monkeypatch):
    """The paths of the processed files that were built, in order."""
    paths, write = [], Processor.write

    def counted(self, path, *arguments):
        paths.append(path)
        write(self, path, *arguments)

    monkeypatch.setattr(Processor, "write", counted)
    return paths


@pytest.fixture
def server():
    """A web server on loopback. It sends server.files[path], claiming server.extra more bytes than that."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            if self.path not in httpd.files:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(httpd.files[self.path]) + httpd.extra))
            self.end_headers()
            return self.wfile.write(httpd.files[self.path])

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.extra = {}, [], 0
        httpd.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()
