"""The settings of `prompt`."""

from typing import Annotated, Any

import msgspec

from systems.settings import Count, ForMachine, ForPrediction, Precision

FIXED_FIELDS = ("model", "messages", "stream")


class PromptSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    encoder: str = "Qwen/Qwen3-8B"
    """The language model: a Hugging Face name or folder or, with `server`, that server's name for the model."""
    server: str | None = None
    """The address of an OpenAI-compatible server. If it is not set, the model runs on this machine."""
    shots: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 8
    """The number of examples in the prompt. They are short, and cover the labels evenly."""
    instructions: str = ""
    """Text to add to the system message, such as what each type means."""
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 1
    """The random seed with which the examples are chosen."""
    max_answer_tokens: ForPrediction[Count] = 512
    """The most tokens that the model may write in an answer."""
    request: ForPrediction[Any] = {}
    """A table of further fields for each request to the server. On the command line it is written as JSON."""
    precision: ForPrediction[Precision] = "auto"
    """The arithmetic of a local model."""
    four_bit: ForPrediction[bool] = False
    """A local model is loaded in 4 bits. This needs the extra `4bit`."""
    parallel: ForMachine[Annotated[int, msgspec.Meta(ge=1, le=256)]] = 4
    """The number of requests that are sent to the server at once."""
    timeout: ForMachine[Annotated[float, msgspec.Meta(gt=0, le=86_400)]] = 120.0
    """The time limit of a request, in seconds."""
    retries: ForMachine[Annotated[int, msgspec.Meta(ge=0, le=100)]] = 6
    """The number of further tries after a request has failed."""

    def __post_init__(self) -> None:
        if self.server and any(mark in self.server for mark in "@?#"):
            raise ValueError("server is stored, so it takes no key or query. Put a key in OPENAI_API_KEY")
        msgspec.structs.force_setattr(self, "request", _request_fields(self.request))


def _request_fields(given: Any) -> dict[str, Any]:
    try:
        text = given if isinstance(given, str) else msgspec.json.encode(given)
        fields = msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.MsgspecError, TypeError):
        raise ValueError('request must be a table, or a JSON object such as {"top_k": 20}') from None
    for name in FIXED_FIELDS:
        if name in fields:
            raise ValueError(f"request cannot hold the field {name}, which the harness sets itself")
    if not isinstance(fields.get("chat_template_kwargs") or {}, dict):
        raise ValueError("chat_template_kwargs in request must be a table")
    return fields
