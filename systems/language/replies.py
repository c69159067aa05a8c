"""A server's reply to a chat request, in the shapes that servers give it."""

from typing import Any

import msgspec

from systems.language.answers import Answer

# A reply that ends for one of these reasons may hold the start of an answer, but is none.
FAILURES = ("error", "abort", "content_filter")


class ContentPart(msgspec.Struct):
    type: str = "text"
    text: str | None = None


class ReplyMessage(msgspec.Struct):
    content: str | list[ContentPart | str] | None = None


class ReplyChoice(msgspec.Struct):
    message: ReplyMessage | None = None
    finish_reason: str | None = None
    error: Any = None


class Usage(msgspec.Struct):
    prompt_tokens: int | None = None


class Reply(msgspec.Struct):
    choices: list[ReplyChoice] | None = None
    usage: Usage | None = None
    error: Any = None

    def __post_init__(self) -> None:
        if self.choices is None and not self.error:
            raise ValueError("a reply has choices or an error")

    @property
    def prompt_tokens(self) -> int:
        """How many tokens of the prompt the server has read, or 0 if it does not say."""
        return max(self.usage.prompt_tokens or 0, 0) if self.usage else 0

    @property
    def answer(self) -> Answer:
        choice = self._choice
        content = choice.message.content if choice.message else None
        if isinstance(content, list):
            parts = [ContentPart(text=part) if isinstance(part, str) else part for part in content]
            content = "".join(part.text or "" for part in parts if part.type in ("text", "output_text"))
        return Answer(content or "", is_cut=choice.finish_reason == "length")

    @property
    def failure(self) -> str | None:
        """Why the reply holds no answer, or None if it holds one."""
        if error := self.error or self._choice.error:
            return f"it reports {error}"
        if self._choice.finish_reason in FAILURES:
            return f"its finish_reason is {self._choice.finish_reason}"
        return None if self.answer.final_text else "the answer is empty"

    @property
    def _choice(self) -> ReplyChoice:
        return self.choices[0] if self.choices else ReplyChoice()
