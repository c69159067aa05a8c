"""The settings of `prompt`. docs/language-models.md explains each."""

from typing import Annotated, Any

import msgspec

from systems.settings import Count, ForMachine, ForPrediction, Precision

FIXED_FIELDS = ("model", "messages", "stream")


class PromptSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    encoder: str = "Qwen/Qwen3-8B"
    # Like `encoder`, it decides which model answers, and a run records that when it is trained.
    server: str | None = None
    shots: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 8
    instructions: str = ""
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 1
    max_answer_tokens: ForPrediction[Count] = 512
    # A table of further request fields. The command line gives it as JSON text, which is decoded below.
    request: ForPrediction[Any] = {}
    precision: ForPrediction[Precision] = "auto"
    four_bit: ForPrediction[bool] = False
    parallel: ForMachine[Annotated[int, msgspec.Meta(ge=1, le=256)]] = 4
    timeout: ForMachine[Annotated[float, msgspec.Meta(gt=0, le=86_400)]] = 120.0
    retries: ForMachine[Annotated[int, msgspec.Meta(ge=0, le=100)]] = 6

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
