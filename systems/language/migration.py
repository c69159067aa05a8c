"""What release 0.5 did differently, for the runs and the cached answers that it left."""

from hashlib import sha256
from urllib.parse import urlsplit

import msgspec

from systems.language.answers import Answer, Question
from systems.language.prompt_settings import PromptSettings
from systems.runs.manifest import Manifest


def answer_of_unknown_server(settings: PromptSettings, question: Question, cache: dict[str, Answer]) -> Answer | None:
    """Return the answer that release 0.5 cached for this question. Call it only for a run that release 0.5 made.

    Its keys left out the address of a server on this machine, so it is a guess that the run's own server gave the
    answer. It sent no further request fields, and it cached failures as empty answers. A local model's answers are
    not taken, since some were wrong and the model can give them again.
    """
    if not settings.server or settings.request:
        return None
    is_local = urlsplit(settings.server).hostname in ("localhost", "127.0.0.1", "::1")
    identity = ("" if is_local else settings.server.rstrip("/"), settings.encoder, settings.max_answer_tokens)
    answer = cache.get(sha256(msgspec.json.encode((identity, question))).hexdigest())
    return answer if answer and answer.final_text else None


def learnt_on_unscaled_logits(manifest: Manifest) -> bool:
    """Release 0.5 fitted adapters to the output layer's values, before any scaling or capping by the model."""
    return manifest.trained_in_format == 1
