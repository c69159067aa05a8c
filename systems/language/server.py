"""A model behind an OpenAI-compatible server."""

import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import msgspec
import openai

from scorer import Problem
from systems.language.answers import Answer, Question

log = logging.getLogger(__name__)
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
RESUMES = "The answers so far are kept, so the same command goes on from there."


class Server:
    """A run may come from someone else, so its address alone sends nothing off this machine: OPENAI_BASE_URL must
    name it too. OPENAI_API_KEY goes to that address only."""

    def __init__(self, settings: Any) -> None:
        self.settings, self.address = settings, settings.server.rstrip("/")
        is_local, is_named = _host(self.address) in THIS_MACHINE, _named_address() == self.address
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
        # A server of one's own may listen on another port tomorrow.
        self.identity: object = "" if is_local else self.address, settings.encoder, settings.max_answer_tokens
        self.dropped: set[str] = set()

    def answers(self, questions: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        """After a failure or a stop nothing more is asked, but the answers under way are still handed over."""
        waiting, failure = enumerate(questions), None
        running: dict[Future[Answer], int] = {}
        with ThreadPoolExecutor(self.settings.parallel) as threads:
            while True:
                for at, question in islice(waiting, 0 if failure else self.settings.parallel - len(running)):
                    running[threads.submit(self._answer, question)] = at
                if not running:
                    break
                try:
                    for done in wait(running, return_when=FIRST_COMPLETED).done:
                        yield running.pop(done), done.result()
                except (Problem, KeyboardInterrupt) as error:
                    failure = failure or error
        if failure:
            raise failure

    def _answer(self, question: Question) -> Answer:
        most, schema = self.settings.max_answer_tokens, {"name": "answer", "strict": True, "schema": question.schema}
        wishes = {"response_format": {"type": "json_schema", "json_schema": schema}, "temperature": 0}
        options = {name: value for name, value in (wishes | {"max_tokens": most}).items() if name not in self.dropped}
        options |= {"max_completion_tokens": most} if "max_tokens" in self.dropped else {}
        try:
            reply = self.client.chat.completions.create(
                model=self.settings.encoder, messages=msgspec.to_builtins(question.messages), **options
            )
            return Answer(reply.choices[0].message.content or "", reply.choices[0].finish_reason == "length")
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            said = str(error).replace("json_schema", "response_format")
            if not (
                refused := next((name for name in (*wishes, "max_tokens") if name in said and name in options), "")
            ):
                raise self._explained(error) from None
            if refused not in self.dropped:
                self.dropped.add(refused)
                log.info("The server does not take %s, so it is asked without.", refused)
            return self._answer(question)
        except openai.OpenAIError as error:
            raise self._explained(error) from None
        except (AttributeError, TypeError, IndexError, ValueError):
            message = "does not answer as an OpenAI-compatible server. Its address usually ends in /v1."
            raise Problem(self.address, None, message) from None

    def _explained(self, error: openai.OpenAIError) -> Problem:
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):  # which quote part of the key
            return Problem(
                self.address, None, "refuses the key. Set OPENAI_API_KEY, and OPENAI_BASE_URL to this address."
            )
        remedies = {
            openai.APITimeoutError: "Raise timeout, or lower parallel.",
            openai.APIConnectionError: "Is the server running?",
            openai.RateLimitError: "Wait, lower parallel, or raise retries.",
            openai.NotFoundError: "Check the address, and give the server's name for the model as `encoder=...`.",
        }
        remedy = next((text for kind, text in remedies.items() if isinstance(error, kind)), "Check the settings.")
        said = str(error).replace(self.key, "(the key)") if self.key else str(error)
        return Problem(self.address, None, f"{' '.join(said.split())[:300].rstrip('.')}. {remedy} {RESUMES}")


def _named_address() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").strip().rstrip("/")


def _host(address: str) -> str:
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError:
        pass
    raise Problem(address, None, "is not an address. Write it like http://localhost:8080/v1.")
