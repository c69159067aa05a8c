"""The connection to an OpenAI-compatible server: where text may go, what the server has loaded, and its failures."""

import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgspec
import openai

from scorer import Problem
from systems.language.prompt_settings import PromptSettings
from systems.runs.step import fingerprint_of

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# A server that does not list its models, or not to this key, replies with one of these.
NOT_OFFERED = (400, 401, 403, 404, 405, 501)
KEPT = "The answers so far are kept."
# A prediction takes its settings from the run, so only `train` can change them.
REUSE = "by repeating the run's train command with the new value and `reuse=True`"
REMEDIES = {
    openai.APITimeoutError: f"Raise timeout or lower parallel, {REUSE}.",
    openai.APIConnectionError: "Start the server, and run the same command again.",
    openai.RateLimitError: f"Wait and run the same command again. Or lower parallel or raise retries, {REUSE}.",
    openai.InternalServerError: "Look at the server's log, and run the same command again.",
    openai.NotFoundError: "Check the address, and give the server's name for the model as `encoder=...`.",
}
OTHER_REMEDY = "Correct the server and run the same command again, or train with other settings and `force=True`."


class RefusedRequest(Problem):
    """The server does not accept a request as it was written. `reason` is its whole message."""

    reason: str


class ListedModel(msgspec.Struct):
    """The fields of an entry of /models that can tell one model from another."""

    id: str
    owned_by: str | None = None
    created: Any = None
    root: Any = None  # vLLM's path of the weights
    meta: Any = None  # llama.cpp's sizes


class ModelList(msgspec.Struct):
    data: list[ListedModel]


class Connection:
    """A run may come from someone else, so its address alone sends nothing off this machine.

    OPENAI_BASE_URL must name the address too, and OPENAI_API_KEY goes to that address only.
    """

    def __init__(self, settings: PromptSettings) -> None:
        self.address = str(settings.server).rstrip("/")
        self.model = settings.encoder
        is_local = _host(self.address) in THIS_MACHINE
        is_named = os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/") == self.address
        if not is_local and not is_named:
            message = "is not on this machine. To send it the text, also set OPENAI_BASE_URL to this address."
            raise Problem(self.address, None, message)
        self.key = os.environ.get("OPENAI_API_KEY", "").strip() if is_named else ""
        if not self.key.isascii() or not self.key.isprintable():
            raise Problem(None, None, "OPENAI_API_KEY holds characters that no key has. Set it again.")
        self.client = openai.OpenAI(
            base_url=self.address,
            api_key=self.key or "none",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )

    def complete(self, fields: dict[str, Any]) -> bytes:
        """Return the body of the reply to a chat request. The client retries timeouts, rate limits and outages."""
        try:
            return self.client.post("/chat/completions", body={"model": self.model} | fields, cast_to=bytes)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            refusal = RefusedRequest(self.address, None, self._explained(error))
            refusal.reason = error.response.text
            raise refusal from None
        except openai.OpenAIError as error:
            raise Problem(self.address, None, self._explained(error)) from None

    def loaded_model(self) -> str:
        """Return a fingerprint of what the server reports about the model, which is the same after a restart."""
        listed = self._report("/models", ModelList)
        models = listed.data if listed else []
        named = [model for model in models if model.id in (self.model, f"{self.model}:latest")]
        # A server with one model may answer to any name.
        if not named and len(models) != 1:
            return fingerprint_of({})
        model = (named or models)[0]
        facts = {"id": model.id, "root": model.root}
        if model.owned_by == "library":  # Ollama gives the time when the model was made, and others that of the reply
            facts["created"] = model.created
        if len(models) == 1 and isinstance(model.meta, dict):
            facts["sizes"] = {name: size for name, size in model.meta.items() if name != "n_ctx"}
        if model.owned_by == "llamacpp":  # two fine-tunings under one alias differ only in their file
            properties = self._report(f"{self.address.removesuffix('/v1')}/props", dict) or {}
            facts["file"] = properties.get("model_path")
        return fingerprint_of(facts)

    def quoted(self, said: object) -> str:
        """Return the server's words on one short line, without the key."""
        text = str(said).replace(self.key, "(the key)") if self.key else str(said)
        return " ".join(text.split())[:300].rstrip(".")

    def _report(self, path: str, kind: type[Any]) -> Any:
        """Return what the server has at `path`, or None where it offers nothing of this kind."""
        # The client would retry a 501 for half a minute, so the first attempt goes without retries.
        for client in (self.client.with_options(max_retries=0), self.client):
            try:
                return msgspec.json.decode(client.get(path, cast_to=bytes), type=kind)
            except (msgspec.MsgspecError, UnicodeError):
                return None
            except openai.OpenAIError as error:
                if getattr(error, "status_code", None) in NOT_OFFERED:
                    return None
                message = self._explained(error)
        raise Problem(self.address, None, message)

    def _explained(self, error: openai.OpenAIError) -> str:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):  # which quote part of the key
            return "refuses the key. Set OPENAI_API_KEY, and OPENAI_BASE_URL to this address."
        remedies = (remedy for kind, remedy in REMEDIES.items() if isinstance(error, kind))
        remedy = next(remedies, OTHER_REMEDY)
        # The client's own message leaves out the server's, unless that has OpenAI's shape.
        said = f"HTTP {error.status_code}: {error.body}" if isinstance(error, openai.APIStatusError) else error
        return f"{self.quoted(said)}. {remedy} {KEPT}"


def _host(address: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    raise Problem(address, None, "is not an address. Write it like http://localhost:8080/v1.")
