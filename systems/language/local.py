"""A model that answers on this machine."""

from collections.abc import Iterator, Sequence
from typing import Any

import jinja2
import msgspec
import torch

from scorer import Problem
from systems.encoding import provenance
from systems.language.answers import Answer, Message, Question
from systems.language.causal import Choices, LanguageModel, Tokens
from systems.runs.run import Run
from systems.runtime import hardware

# A label follows this, so the model goes on as in the examples.
BEFORE_LABEL = '{"relation": "'
# How many questions are answered between two saves.
LABELS_AT_ONCE, TEXTS_AT_ONCE = 32, 8


class Local:
    """A label is chosen among the valid ones. Entities are written freely, and checked afterwards."""

    def __init__(self, settings: Any, run: Run) -> None:
        self.name, self.most = provenance.located_from(settings.encoder, run), settings.max_answer_tokens
        self.model = LanguageModel(self.name, settings.precision, settings.four_bit)
        if run.exists():
            provenance.require_same_weights(self.name, run)
        weights = provenance.weights_fingerprint(self.name) or self.name
        self.identity: object = weights, self.model.precision, settings.four_bit, self.most

    def answers(self, questions: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        labels = questions[0].choices
        step = LABELS_AT_ONCE if labels else TEXTS_AT_ONCE
        for done in range(0, len(questions), step):
            prompts = [self._prompt(q.messages, BEFORE_LABEL * bool(labels)) for q in questions[done : done + step]]
            with hardware.memory_advice("Set four_bit to true, or choose fewer shots or a smaller model."):
                yield from enumerate(self._chosen(prompts, labels) if labels else self._written(prompts), done)

    def _prompt(self, messages: list[Message], begun: str) -> Tokens:
        """A model with no chat format, or with one that takes no system message, reads them as plain text."""
        tokenizer = self.model.tokenizer
        try:
            text = tokenizer.apply_chat_template(
                msgspec.to_builtins(messages), tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except (ValueError, jinja2.TemplateError):
            text = (tokenizer.bos_token or "") + "".join(f"{message.content}\n" for message in messages)
        prompt = tuple(tokenizer(text + begun, add_special_tokens=False, verbose=False)["input_ids"])
        if len(prompt) >= self._context - 32:
            raise Problem(self.name, None, f"cannot read a prompt of {len(prompt):,} tokens. Choose fewer shots.")
        return prompt

    @property
    def _context(self) -> int:
        return getattr(self.model.model.config, "max_position_embeddings", None) or 2**20

    def _chosen(self, prompts: Sequence[Tokens], labels: Sequence[str]) -> list[Answer]:
        choices = Choices({label: self.model.tokens(f'{label}"}}') for label in labels})
        return [Answer(probabilities=chances) for chances in self.model.chances(prompts, choices)]

    def _written(self, prompts: Sequence[Tokens]) -> list[Answer]:
        model, tokenizer, longest = self.model.model, self.model.tokenizer, max(map(len, prompts))
        ends = torch.tensor(model.generation_config.eos_token_id or tokenizer.eos_token_id or 0).flatten().tolist()
        ids = torch.tensor([(ends[0],) * (longest - len(prompt)) + prompt for prompt in prompts])
        mask = torch.arange(longest) >= torch.tensor([longest - len(prompt) for prompt in prompts]).unsqueeze(1)
        rows = model.generate(
            input_ids=ids.to(model.device),
            attention_mask=mask.long().to(model.device),
            max_new_tokens=min(self.most, self._context - longest),
            do_sample=False,
            eos_token_id=ends,
            pad_token_id=ends[0],
        )[:, longest:].tolist()
        # Without a chat format, a model goes on to invent the next question.
        texts = ["".join(tokenizer.decode(row, skip_special_tokens=True).partition("]}")[:2]) for row in rows]
        return [Answer(text, row[-1] not in ends and "]}" not in text) for text, row in zip(texts, rows, strict=True)]
