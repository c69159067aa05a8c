"""`prompt` with servers that the tests start on loopback: llama.cpp's, and a mock that misbehaves."""

import json
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import numpy as np
import pytest

import scorer
from scorer import Problem

KEY = "sk-made-up-0123456789"


def reply(text, finish="stop"):
    return 200, {"choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}]}


LEADS = reply('{"relation": "leads"}')


@pytest.fixture
def mock(monkeypatch):
    """Gives the replies in `script`, and then `LEADS`. None is no reply in time."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.keys.add(self.headers["Authorization"])
            if not (answer := server.script.pop(0) if server.script else LEADS):
                return self.rfile.read(1)  # until the client gives up
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.script, server.keys = [], [], set()
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def labels(project, server, **settings):
    project.train("prompt", encoder="model", server=server, no_dev=True, reuse=True, parallel=1, **settings)
    return [pair.label for pair in scorer.read(project.predict("prompt").path)]


def test_rate_limits_and_timeouts_are_retried(begun, mock):
    mock.script = [(429, {}), (429, {}), None, (503, {})]
    assert labels(begun, mock.address, timeout=1) == ["leads"] * 12
    assert mock.asked[0]["response_format"]["json_schema"]["schema"]["properties"]["relation"]["enum"] == [
        "leads",
        "visits",
        "Other",
    ]


def test_a_stopped_job_resumes_and_pays_for_nothing_twice(begun, mock):
    mock.script = [LEADS] * 5 + [(429, {"error": {"message": "slow down"}})] * 2
    with pytest.raises(Problem, match=r"slow down.*answers so far are kept"):
        labels(begun, mock.address, retries=1)
    with Path("runs/.answers.jsonl").open("a") as cache:
        cache.write('\n["half a li')
    assert labels(begun, mock.address) == labels(begun, mock.address) == ["leads"] * 12
    assert len(mock.asked) == 12 + 2


def test_cut_off_and_invented_answers_are_counted(begun, mock, caplog):
    mock.script = [reply('{"relation": "vis', "length"), reply('{"relation": "owns"}'), reply(None), reply("Visits.")]
    assert labels(begun, mock.address)[:5] == ["Other", "Other", "Other", "visits", "leads"]
    assert "cut off at max_answer_tokens: 1; answers that name no label, and became Other: 3" in caplog.text


def test_a_server_without_constraints_is_asked_without(begun, mock):
    mock.script = [(400, {"error": {"message": "response_format is not supported"}})]
    assert labels(begun, mock.address) == ["leads"] * 12
    assert ["response_format" in asked for asked in mock.asked] == [True] + [False] * 12


def test_the_key_goes_only_to_its_address_and_is_never_kept(begun, mock, monkeypatch, harness):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    labels(begun, mock.address)
    assert mock.keys == {"Bearer none"}
    monkeypatch.setenv("OPENAI_BASE_URL", mock.address)
    mock.script = [(status, {"error": {"message": f"bad key {KEY}"}}) for status in (401, 400)]
    printed = [harness("predict dev --run prompt", code).output for code in (1, 1, 0)]
    assert f"Bearer {KEY}" in mock.keys and KEY not in "".join(printed)
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in harness(f"train --system prompt --name x --set server={mock.address}?key={KEY}", 1).output


def test_a_run_alone_sends_no_text_off_the_machine(begun, mock, monkeypatch):
    labels(begun, mock.address)
    monkeypatch.setattr("systems.language.server.THIS_MACHINE", ())  # so the mock stands for a distant server
    with pytest.raises(Problem, match="also set OPENAI_BASE_URL"):
        begun.predict("prompt", "dev")
    assert len(mock.asked) == 12


def write_random_llama(path):
    """It reads and writes single bytes."""
    tokens, rng = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))], np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {"context_length": 4096, "embedding_length": 32, "block_count": 1, "feed_forward_length": 32}
    for name, value in (sizes | {"head_count": 1, "layer_norm_rms_eps": 1e-5, "tokenizer_model": "llama"}).items():
        getattr(writer, f"add_{name}")(value)
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([2, 3, 3] + [6] * 256)
    square = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    shapes = {f"blk.0.{name}": (32, 32) for name in square} | dict.fromkeys(["token_embd", "output"], (len(tokens), 32))
    for name, shape in (shapes | dict.fromkeys(["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"], (32,))).items():
        weights = rng.normal(size=shape).astype(np.float32)
        weights[3 + 127 :] = 0  # so that it keeps to ASCII, and writes no broken character
        writer.add_tensor(f"{name}.weight", weights)
    for part in ("header", "kv_data", "tensors"):
        getattr(writer, f"write_{part}_to_file")()
    writer.close()


@pytest.fixture
def llama_cpp(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on PATH")
    folder = tmp_path_factory.mktemp("llama-cpp")
    write_random_llama(folder / "random.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = f"llama-server -m random.gguf --host 127.0.0.1 --port {port} -t 1 --chat-template chatml --no-jinja"
    log = folder / "log"
    with log.open("w") as stream, subprocess.Popen(command.split(), cwd=folder, stderr=stream, stdout=stream) as server:
        try:
            while "listening on" not in log.read_text(errors="replace"):
                assert server.poll() is None, log.read_text(errors="replace")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_a_real_server_holds_a_random_model_to_the_labels(begun, llama_cpp, caplog, nested):
    assert set(labels(begun, llama_cpp, shots=1)) <= {"leads", "visits", "Other"}
    assert "name no label" not in caplog.text
    begun.train("prompt", name="names", train=nested, no_dev=True, server=llama_cpp, shots=0, max_answer_tokens=60)
    assert len(scorer.read(begun.predict("names", nested).path)) == 8
    answers = [json.loads(line)[1]["text"] for line in Path("runs/.answers.jsonl").read_text("utf-8").split("\n")[1:]]
    assert ["".join(text.split()).startswith('{"entities":[') for text in answers] == [False] * 12 + [True] * 8
