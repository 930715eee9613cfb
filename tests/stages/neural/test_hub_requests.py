"""Load cached encoders in a subprocess whose hub is a mock server on the loopback interface."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pluggable_parser.stages.neural.pretrained.encoder import Encoder

COMMIT, KERNEL = "1" * 40, "kernels-community/example"
# Case name: changes to config.json.
VALID_CONFIGS = {
    "unchanged": {},
    "trusted": {},
    "attention-kernel": {"attn_implementation": KERNEL},
    "private-attention-kernel": {"_attn_implementation": KERNEL},
    "flash-attention": {"attn_implementation": "flash_attention_2"},
    "experts-kernel": {"experts_implementation": "sonicmoe"},
}
INVALID_CONFIGS = {
    "quantised": {"quantization_config": {"quant_method": "mxfp4"}},
    "backbone": {"model_type": "dpt", "backbone": "example/backbone"},
}
LOAD_ENCODERS = """
import json, sys, urllib.request
import numpy as np
from huggingface_hub import constants
from pluggable_parser.errors import ModelError
from pluggable_parser.stages.neural.pretrained.encoder import Encoder

for stored in json.load(sys.stdin):
    stored["probe"] = np.float32(stored["probe"])
    try:
        Encoder.restore(stored, ["example/trusted", "example/uncached"])
        status = "loaded"
    except ModelError:
        status = "rejected"
    urllib.request.urlopen(f"{constants.ENDPOINT}/{stored['name']}/{status}", data=b"")
"""


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_error(404)

    do_HEAD = do_CONNECT = do_GET

    def do_POST(self):
        """The subprocess posts `/example/CASE/STATUS` after each load."""
        *_, case, status = self.path.split("/")
        self.server.results[case], self.server.requests = (status, self.server.requests), []
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def load_results(encoder_directory, tmp_path_factory):
    """For each case, its status and the paths that it requested."""
    home, configs = tmp_path_factory.mktemp("huggingface"), VALID_CONFIGS | INVALID_CONFIGS
    for case, changes in configs.items():
        snapshot = home / "hub" / f"models--example--{case}" / "snapshots" / COMMIT
        config_path = shutil.copytree(encoder_directory, snapshot) / "config.json"
        config_path.write_text(json.dumps(json.loads(config_path.read_text()) | changes))
    stored = Encoder.from_pretrained(encoder_directory).stored()
    stored |= {"revision": COMMIT, "probe": stored["probe"].tolist()}
    encoders = [stored | {"name": f"example/{case}"} for case in [*configs, "uncached"]]
    with HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.requests, server.results = [], {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_"))
            and not name.lower().endswith("_proxy")
        }
        environment |= {"HF_HOME": str(home), "HF_ENDPOINT": url}
        # As the proxy, the mock also receives any request for another host.
        environment |= {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1"}
        try:
            command = [sys.executable, "-c", LOAD_ENCODERS]
            subprocess.run(
                command, input=json.dumps(encoders).encode(), env=environment, check=True
            )
        finally:
            server.shutdown()
    return server.results


@pytest.mark.parametrize("case", VALID_CONFIGS)
def test_cached_encoder_loads_without_requests(load_results, case):
    assert load_results[case] == ("loaded", [])


@pytest.mark.parametrize("case", INVALID_CONFIGS)
def test_unsupported_encoder_is_rejected_without_requests(load_results, case):
    assert load_results[case] == ("rejected", [])


def test_uncached_trusted_encoder_is_requested(load_results):
    _, requests = load_results["uncached"]
    assert f"/example/uncached/resolve/{COMMIT}/config.json" in requests
