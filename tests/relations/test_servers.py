"""`prompt` with servers that the tests start on loopback: llama.cpp's, and a mock that misbehaves."""

import json
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gguf
import numpy as np
import pytest

import scorer
from harness import Project
from scorer import Problem

KEY = "sk-made-up-0123456789"


def reply(text, finish="stop"):
    return 200, {"choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}]}


LEADS, VISITS = reply('{"relation": "leads"}'), reply('{"relation": "visits"}')


class Handler(BaseHTTPRequestHandler):
    """Gives the replies in `script`, and then what `respond` makes of the request. None is no reply in time."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(request)
        self.server.keys.add(self.headers["Authorization"])
        answer = self.server.script.pop(0) if self.server.script else self.server.respond(request)
        if answer:
            self.send(*answer)
        else:
            self.rfile.read(1)  # until the client gives up

    def do_GET(self):
        report = self.server.reports.get(self.path)
        self.send(200 if report else 404, report or {})

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_mock(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("systems.language.server.FIRST_PAUSE", 0, raising=False)

    def start():
        server = started.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.asked, server.script, server.keys, server.reports = [], [], set(), {}
        server.respond = lambda request: LEADS
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        started.callback(server.shutdown)
        return server

    with ExitStack() as started:
        yield start


@pytest.fixture
def mock(start_mock):
    return start_mock()


def labels(project, server, name="prompt", **settings):
    settings = {"encoder": "model", "server": server, "parallel": 1} | settings
    project.train("prompt", name=name, no_dev=True, reuse=True, **settings)
    return predicted(project, name)


def predicted(project, name, *text):
    return [pair.label for pair in scorer.read(project.predict(name, *text).path)]


def test_two_servers_with_one_model_name_are_each_asked(begun, mock, start_mock):
    other = start_mock()
    other.respond = lambda request: VISITS
    assert labels(begun, mock.address, "one") == ["leads"] * 12
    assert labels(begun, other.address, "two") == ["visits"] * 12
    assert labels(begun, mock.address, "three") == ["leads"] * 12
    assert len(mock.asked) == len(other.asked) == 12


def listing(**model):
    return {"/v1/models": {"data": [{"id": "model"} | model]}}


# What each server reports, given its weights and the time.
REPORTS = {
    "any": lambda weights, now: listing(id=f"{weights}.gguf", created=now),
    "vllm": lambda weights, now: listing(owned_by="vllm", root=f"/{weights}", created=now, permission=[{"id": now}]),
    "ollama": lambda weights, now: listing(id="model:latest", owned_by="library", created=weights),
    "llama.cpp": lambda weights, now: (
        listing(owned_by="llamacpp", created=now, meta={"size": 9, "n_ctx": now})
        | {"/props": {"model_path": f"{weights}.gguf"}}
    ),
}


@pytest.mark.parametrize("kind", REPORTS)
def test_two_models_one_after_the_other_at_one_address_are_each_asked(begun, mock, kind):
    mock.reports = REPORTS[kind](weights=1, now=10)
    assert labels(begun, mock.address, "one") == ["leads"] * 12
    mock.reports, mock.respond = REPORTS[kind](weights=2, now=20), lambda request: VISITS
    assert labels(begun, mock.address, "two") == ["visits"] * 12
    assert predicted(begun, "one") == ["leads"] * 12
    with pytest.raises(Problem, match="has another model loaded"):
        predicted(begun, "one", "dev")
    mock.reports, mock.respond = REPORTS[kind](weights=1, now=30), lambda request: LEADS
    assert predicted(begun, "one", "dev") == ["leads"] * 18
    assert labels(begun, mock.address, "three") == ["leads"] * 12
    assert len(mock.asked) == 12 + 12 + 18


@pytest.fixture
def released(file, root, mock):
    """The folder of release 0.5, whose run `served` now has the mock's address. The old keys hold no address."""
    shutil.copytree(root / "tests/data/working-folder-2/relations", ".", dirs_exist_ok=True)
    manifest = Path("runs/served/manifest.json")
    manifest.write_text(re.sub(r"http://127[^\"]*", mock.address, manifest.read_text()))
    mock.respond = lambda request: reply("Other")
    return Project()


def test_old_answers_serve_the_old_run_and_no_new_one(released, mock):
    stored = [pair.label for pair in scorer.read("submissions/served.jsonl")]
    assert predicted(released, "served") == stored != ["Other"] * 12 and not mock.asked
    assert labels(released, mock.address, "new", shots=1) == ["Other"] * 12


def test_old_empty_answers_are_asked_again(released, mock):
    cache, stored = Path("runs/.answers.jsonl"), [pair.label for pair in scorer.read("submissions/served.jsonl")]
    cache.write_text(cache.read_text().replace(r'{"text":"{\"relation\": \"leads\"}"}', "{}"))
    assert predicted(released, "served") == [label.replace("leads", "Other") for label in stored]
    assert len(mock.asked) == stored.count("leads") > 0


FAILED = {
    "null": reply(None),
    "blank": reply(" \n"),
    "error": reply('{"relation": "visits"}', "error"),
    "only thoughts": reply('<think>{"relation": "visits"}', "length"),
    "no choice": (200, {"choices": []}),
    "error with status 200": (200, {"error": {"message": "the provider is down"}}),
}


@pytest.mark.parametrize("kind", FAILED)
def test_a_reply_without_an_answer_is_retried_then_an_error_and_never_cached(begun, mock, kind):
    mock.script = [LEADS, FAILED[kind], LEADS, FAILED[kind], FAILED[kind]]
    with pytest.raises(Problem, match=r'gives no answer to "Sentence: .*answers so far are kept'):
        labels(begun, mock.address, retries=1)
    assert not list(Path().glob("submissions/*.txt"))
    assert predicted(begun, "prompt") == ["leads"] * 12 and len(mock.asked) == 12 + 3


@pytest.mark.parametrize(
    "content",
    [
        'Maybe {"relation": "leads"}? No.</think>{"relation": "visits"}',
        "<think>leads</think>\n\nvisits",
        "leads?</think>**Visits**",
        [{"type": "thinking", "thinking": [{"type": "text", "text": "leads"}]}, {"type": "text", "text": "visits"}],
        [{"type": "text", "text": '{"relation": '}, {"type": "text", "text": '"visits"}'}],
    ],
)
def test_the_final_answer_is_taken(begun, mock, content):
    mock.respond = lambda request: reply(content)
    assert labels(begun, mock.address) == ["visits"] * 12


@pytest.mark.parametrize("names_it", [True, False])
@pytest.mark.parametrize("known", ["chat_template_kwargs", "reasoning_effort", None])
def test_thinking_is_off_also_where_unknown_fields_are_refused(begun, mock, known, names_it):
    off = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}

    def respond(request):
        if unknown := sorted(off.keys() & request.keys() - {known}):
            return 400, {"error": {"message": f"unknown field {unknown[0] if names_it else ''}"}}
        return LEADS if request.get(known) == off.get(known) else reply("", "length")

    mock.respond = respond
    assert labels(begun, mock.address, parallel=4) == ["leads"] * 12
    assert len(mock.asked) <= 12 + 3 and "response_format" in mock.asked[-1]


def test_further_fields_come_from_the_configuration_or_the_command_line_and_decide_the_answer(begun, mock, harness):
    with Path("harness.toml").open("a") as config:
        config.write("request = { top_k = 20, chat_template_kwargs = { date = 'today' } }\n")
    labels(begun, mock.address)
    assert mock.asked[-1]["top_k"] == 20
    assert mock.asked[-1]["chat_template_kwargs"] == {"enable_thinking": False, "date": "today"}
    train = f"train --system prompt --encoder model --no-dev --reuse --set server={mock.address} --set"
    harness(train + """ 'request={"reasoning_effort": "high", "temperature": null}'""")
    harness("predict --run prompt")
    assert len(mock.asked) == 24 and mock.asked[-1]["reasoning_effort"] == "high"
    assert not {"chat_template_kwargs", "temperature", "top_k"} & mock.asked[-1].keys()
    assert "must be a table" in harness(f"{train} request=top_k=1", 1).output
    assert "cannot hold the field model" in harness(train + """ 'request={"model": "x"}'""", 1).output


def test_a_users_field_is_never_left_out(begun, mock):
    mock.respond = lambda request: (400, {"error": "bad temperature"}) if "temperature" in request else LEADS
    with pytest.raises(Problem, match="bad temperature"):
        labels(begun, mock.address, request={"temperature": 9})


@pytest.mark.parametrize(("shots", "missing"), [(4, 1), (4, 40), (0, 3), (4, -40), (0, -40)])
def test_a_server_that_drops_what_exceeds_its_context_is_noticed(begun, mock, shots, missing):
    """As Ollama does, it drops the oldest messages after the system's, and then words. Each word is a token."""

    def respond(request):
        system, *sizes = (len(message["content"].split()) for message in request["messages"])
        context.append(system + sum(sizes) - missing)
        while len(sizes) > 1 and system + sum(sizes) > context[0]:
            sizes.pop(0)
        return 200, LEADS[1] | {"usage": {"prompt_tokens": min(system + sum(sizes), context[0])}}

    context, mock.respond = [], respond
    if missing < 0:
        assert labels(begun, mock.address, shots=shots) == ["leads"] * 12 and len(mock.asked) == 12 + 2
    else:
        with pytest.raises(Problem, match="tokens of the longest prompt, and drops the rest"):
            labels(begun, mock.address, shots=shots)
        assert not Path("runs/.answers.jsonl").read_bytes()


def test_the_remedy_for_a_rate_limit_works(begun, mock, harness):
    train = f"train --system prompt --encoder model --no-dev --set server={mock.address} --set parallel=1"
    harness(f"{train} --set retries=0")
    mock.script = [LEADS, (429, {}), (429, {})]
    assert "train command with the new value and --reuse" in harness("predict --run prompt", 1).output.replace("`", "")
    harness(f"{train} --set retries=1 --reuse")
    assert predicted(begun, "prompt") == ["leads"] * 12 and len(mock.asked) == 12 + 2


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
    mock.script = [reply('{"relation": "vis', "length"), reply('{"relation": "owns"}'), reply("Hm"), reply("Visits.")]
    assert labels(begun, mock.address)[:5] == ["Other", "Other", "Other", "visits", "leads"]
    assert "cut off at max_answer_tokens: 1; answers that name no label, and became Other: 3" in caplog.text


def test_a_server_without_constraints_is_asked_without(begun, mock):
    mock.script = [(422, {"detail": [{"loc": ["body", "response_format"], "msg": "Extra inputs are not permitted"}]})]
    assert labels(begun, mock.address) == ["leads"] * 12
    assert ["response_format" in asked for asked in mock.asked] == [True] + [False] * 12


def test_the_key_goes_only_to_its_address_and_is_never_kept(begun, mock, monkeypatch, harness):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    labels(begun, mock.address)
    assert mock.keys == {"Bearer none"}
    monkeypatch.setenv("OPENAI_BASE_URL", mock.address)
    mock.script = [(status, {"error": {"message": f"bad key {KEY}"}}) for status in (401, 404)]
    printed = [harness("predict dev --run prompt", code).output for code in (1, 1, 0)]
    assert f"Bearer {KEY}" in mock.keys and KEY not in "".join(printed)
    assert not any(KEY.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in harness(f"train --system prompt --name x --set server={mock.address}?key={KEY}", 1).output


def test_a_run_alone_sends_no_text_off_the_machine(begun, mock, monkeypatch):
    labels(begun, mock.address)
    monkeypatch.setattr("systems.language.connection.THIS_MACHINE", ())  # so the mock stands for a distant server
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
