"""A model behind an OpenAI-compatible server."""

import logging
import time
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import msgspec

from scorer import Problem
from systems.language.answers import Answer, Message, Question
from systems.language.connection import KEPT, REUSE, Connection, RefusedRequest
from systems.language.prompt_settings import PromptSettings
from systems.language.replies import Reply
from systems.runs.step import Input, Step

log = logging.getLogger(__name__)
# The first is how llama.cpp and vLLM are told, and the second how Ollama and OpenAI are.
NO_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
# What a server may call a field when it refuses it.
OTHER_NAMES = {"response_format": "json_schema", "chat_template_kwargs": "enable_thinking"}
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4.0  # in seconds, before a question whose answer failed is asked again
PADDING = "a " * 32


class ServedModel:
    """`expected` is the fingerprint of what the server had loaded when the run was trained, if that is known."""

    def __init__(self, connection: Connection, settings: PromptSettings, expected: str | None) -> None:
        self.connection = connection
        self.settings = settings
        self.expected = expected
        deciding = {
            "server": connection.address,
            "model": settings.encoder,
            "max_answer_tokens": settings.max_answer_tokens,
            "request": settings.request,
        }
        self.step = Step("answer", settings=deciding, inputs=[Input("served model", settings.encoder, expected)])
        self.left_out = frozenset[str]()  # those of our fields that the server refuses

    def answers(self, questions: Sequence[Question]) -> Generator[tuple[int, Answer], None, None]:
        """The first question goes alone, to learn which fields the server takes and whether it counts tokens."""
        if self.expected and self.connection.loaded_model() != self.expected:
            message = (
                "has another model loaded than when this run was trained. Load that model again, or train with "
                "another `name=...` or with `force=True`."
            )
            raise Problem(self.connection.address, None, message)
        first = self._usable_reply(questions[0])
        if self.left_out:
            log.info("The server does not take %s, so it is asked without.", " or ".join(sorted(self.left_out)))
        if first.prompt_tokens:
            self._require_room(max(questions, key=lambda question: len(question.messages[-1].content.encode())))
        yield 0, first.answer
        yield from self._in_parallel(list(enumerate(questions))[1:])

    def _in_parallel(self, questions: Sequence[tuple[int, Question]]) -> Generator[tuple[int, Answer], None, None]:
        """After a failure or a stop nothing more is asked, but the answers under way are still handed over."""
        waiting, failure = iter(questions), None
        running: dict[Future[Reply], int] = {}
        with ThreadPoolExecutor(self.settings.parallel) as threads:
            while True:
                free_threads = 0 if failure else self.settings.parallel - len(running)
                for number, question in islice(waiting, free_threads):
                    running[threads.submit(self._usable_reply, question)] = number
                if not running:
                    break
                try:
                    for done in wait(running, return_when=FIRST_COMPLETED).done:
                        yield running.pop(done), done.result().answer
                except (Problem, KeyboardInterrupt) as error:
                    failure = failure or error
        if failure:
            raise failure

    def _usable_reply(self, question: Question) -> Reply:
        """A reply with no answer is a failure like any other. It must never become a label, or reach the cache."""
        for attempt in range(self.settings.retries + 1):
            if attempt:
                time.sleep(min(FIRST_PAUSE * 2 ** (attempt - 1), LONGEST_PAUSE))
            reply = self._accepted_reply(question)
            if not reply.failure:
                return reply
        if reply.answer.is_cut:
            remedy = (
                "The model used all of max_answer_tokens before it answered, probably to think. Raise that setting, "
                f"or put this server's field that turns thinking off into the setting request, {REUSE}."
            )
        else:
            remedy = "Look at the server's log, and run the same command again."
        asked = self.connection.quoted(question.messages[-1].content[:80])
        message = f'gives no answer to "{asked}": {self.connection.quoted(reply.failure)}. {remedy} {KEPT}'
        raise Problem(self.connection.address, None, message)

    def _accepted_reply(self, question: Question) -> Reply:
        """Send the question with as many of our own fields as the server takes. The user's fields always go."""
        attempts = [self.left_out]
        for left_out in attempts:  # the list grows, so that the smallest sets are tried first
            try:
                reply = self._reply(question.messages, self._fields(question, left_out))
            except RefusedRequest as error:
                refusal = error
                ours = [name for name in self._our_fields(question) if name not in {*left_out, *self.settings.request}]
                named = [name for name in ours if name in error.reason or OTHER_NAMES.get(name, name) in error.reason]
                # Some servers do not say which field is unknown to them.
                suspects = named or [name for name in ours if name in NO_THINKING]
                attempts += [left_out | {name} for name in suspects if left_out | {name} not in attempts]
            else:
                self.left_out = left_out
                return reply
        raise refusal

    def _our_fields(self, question: Question) -> dict[str, Any]:
        """Return the fields that are sent by default. A user who sets one switch for thinking gets neither of ours."""
        request = self.settings.request
        sets_thinking = "reasoning_effort" in request or "enable_thinking" in (
            request.get("chat_template_kwargs") or {}
        )
        schema = {"name": "answer", "strict": True, "schema": question.schema}
        return ({} if sets_thinking else NO_THINKING) | {
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": 0,
            "max_tokens": self.settings.max_answer_tokens,
        }

    def _fields(self, question: Question, left_out: frozenset[str]) -> dict[str, Any]:
        """Return our fields without those left out, overridden by the user's. A null among those removes a field."""
        ours = {name: value for name, value in self._our_fields(question).items() if name not in left_out}
        if "max_tokens" in left_out:
            ours["max_completion_tokens"] = self.settings.max_answer_tokens
        fields = ours | self.settings.request
        if template_fields := fields.get("chat_template_kwargs"):
            fields["chat_template_kwargs"] = ours.get("chat_template_kwargs", {}) | template_fields
        return {name: value for name, value in fields.items() if value is not None}

    def _reply(self, messages: list[Message], fields: dict[str, Any]) -> Reply:
        body = self.connection.complete(fields | {"messages": msgspec.to_builtins(messages)})
        try:
            # llama.cpp can cut an answer off inside a character.
            return msgspec.json.decode(body.decode(errors="replace"), type=Reply, strict=False)
        except msgspec.MsgspecError:
            message = "does not answer as an OpenAI-compatible server. Its address usually ends in /v1."
            raise Problem(self.connection.address, None, message) from None

    def _require_room(self, longest: Question) -> None:
        """Ollama silently drops the oldest messages that do not fit its context.

        If it has dropped the oldest, then a few more words in that message do not raise its count of tokens.
        """
        system, oldest, *others = longest.messages
        padded = [system, Message(oldest.role, PADDING + oldest.content), *others]
        fields = self._fields(longest, self.left_out)
        fields |= {name: 1 for name in ("max_tokens", "max_completion_tokens") if name in fields}
        try:
            read, read_padded = (self._reply(talk, fields).prompt_tokens for talk in (longest.messages, padded))
        except RefusedRequest:  # a server that refuses a long prompt does not shorten it
            return
        if 0 < read_padded <= read:
            message = (
                f"reads only {read_padded:,} tokens of the longest prompt, and drops the rest. Give the server a "
                "longer context (OLLAMA_CONTEXT_LENGTH in Ollama), or train with fewer shots and `force=True`."
            )
            raise Problem(self.connection.address, None, message)
