"""A loopback HTTP server with the paths of UD's repositories."""

import http.server
import logging
import threading

import pytest
from click.testing import CliRunner

from pluggable_parser import cli, sample


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        content = self.server.files.get(self.path)
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def sentences():
    """The sentences of the sample treebank, as bytes."""
    return [block + b"\n\n" for block in sample.TRAIN.read_bytes().strip().split(b"\n\n")]


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PPARSE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(sentences, cache_directory, tmp_path, monkeypatch, caplog):
    """Serves `files`, initially three splits of English EWT, and records `requested_paths`."""
    caplog.set_level(logging.NOTSET, "pluggable_parser")  # an earlier `--quiet` may have set it
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        splits = {"train": sentences[:20], "dev": sentences[20:28], "test": sentences[28:34]}
        server.files = {
            f"/UD_English-EWT/r2.18/en_ewt-ud-{split}.conllu": b"".join(blocks)
            for split, blocks in splits.items()
        }
        server.requested_paths, server.missing_bytes = [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PPARSE_UD_URL", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def invoke():
    """Run the command in process, and return its standard output."""

    def invoke_command(command_line, stdin=None):
        result = CliRunner().invoke(cli.pparse, command_line, stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke_command
