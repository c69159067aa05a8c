"""A model that answers on this machine."""

from collections.abc import Generator, Sequence

import jinja2
import msgspec
import torch
from transformers import GenerationConfig

from scorer import Problem
from systems.encoding import provenance
from systems.language.answers import Answer, Message, Question
from systems.language.causal import LanguageModel
from systems.language.label_tree import LabelTree, Tokens
from systems.language.prompt_settings import PromptSettings
from systems.runs.run import Run
from systems.runs.step import Input, Step
from systems.runtime import hardware

# A label follows this, so the model goes on as in the examples.
BEFORE_LABEL = '{"relation": "'
END_OF_ENTITIES = "]}"
# How many questions are answered between two saves.
LABELS_AT_ONCE, TEXTS_AT_ONCE = 32, 8
# A prompt must leave this many tokens of the context for its answer.
ANSWER_ROOM = 32


class LocalModel:
    """A label is chosen among the valid ones. Entities are written freely, and checked afterwards."""

    def __init__(self, settings: PromptSettings, run: Run) -> None:
        self.name = provenance.located_from(settings.encoder, run)
        self.max_answer_tokens = settings.max_answer_tokens
        self.language_model = LanguageModel(self.name, settings.precision, settings.four_bit)
        if run.exists():
            provenance.require_same_weights(self.name, run)
        model = self.language_model.model
        self.tokenizer = self.language_model.tokenizer
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 2**20
        self.end_tokens = _end_tokens(model.generation_config.eos_token_id, self.tokenizer.eos_token_id)
        # `generate` takes from here whatever it is not given. A checkpoint's own values suit chat: its repetition
        # penalty, for one, punishes copying a name from the sentence.
        model.generation_config = GenerationConfig(
            do_sample=False, eos_token_id=self.end_tokens, pad_token_id=self.end_tokens[0]
        )
        deciding = {
            "precision": self.language_model.precision,
            "four_bit": settings.four_bit,
            "max_answer_tokens": settings.max_answer_tokens,
            "chat_template": self.tokenizer.chat_template,
            "end_tokens": self.end_tokens,
        }
        weights = Input("model", self.name, provenance.weights_fingerprint(self.name))
        self.step = Step("answer", settings=deciding, inputs=[weights])

    def answers(self, questions: Sequence[Question]) -> Generator[tuple[int, Answer], None, None]:
        labels = questions[0].choices
        at_once, answer_start = (LABELS_AT_ONCE, BEFORE_LABEL) if labels else (TEXTS_AT_ONCE, "")
        for done in range(0, len(questions), at_once):
            prompts = [self._prompt(question.messages, answer_start) for question in questions[done : done + at_once]]
            with hardware.memory_advice("Set four_bit to true, or choose fewer shots or a smaller model."):
                answers = self._choose_labels(prompts, labels) if labels else self._write_entities(prompts)
            yield from enumerate(answers, done)

    def _prompt(self, messages: list[Message], answer_start: str) -> Tokens:
        """A model with no chat format, or with one that takes no system message, reads the messages as plain text."""
        try:
            text = self.tokenizer.apply_chat_template(
                msgspec.to_builtins(messages), tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except (ValueError, jinja2.TemplateError):
            text = (self.tokenizer.bos_token or "") + "".join(f"{message.content}\n" for message in messages)
        prompt = tuple(self.tokenizer(text + answer_start, add_special_tokens=False, verbose=False)["input_ids"])
        if len(prompt) >= self.context - ANSWER_ROOM:
            raise Problem(self.name, None, f"cannot read a prompt of {len(prompt):,} tokens. Choose fewer shots.")
        return prompt

    def _choose_labels(self, prompts: Sequence[Tokens], labels: Sequence[str]) -> list[Answer]:
        tree = LabelTree({label: self.language_model.tokens(label + '"}') for label in labels})
        return [Answer(probabilities=found) for found in self.language_model.label_probabilities(prompts, tree)]

    def _write_entities(self, prompts: Sequence[Tokens]) -> list[Answer]:
        model = self.language_model.model
        longest = max(map(len, prompts))
        padding = [longest - len(prompt) for prompt in prompts]
        # Both are (prompts, tokens), padded on the left.
        ids = torch.tensor([(self.end_tokens[0],) * n + prompt for n, prompt in zip(padding, prompts, strict=True)])
        mask = torch.arange(longest) >= torch.tensor(padding).unsqueeze(1)
        written = model.generate(
            input_ids=ids.to(model.device),
            attention_mask=mask.long().to(model.device),
            max_new_tokens=min(self.max_answer_tokens, self.context - longest),
        )
        return [self._decoded(row) for row in written[:, longest:].tolist()]

    def _decoded(self, row: list[int]) -> Answer:
        length = next((at for at, token in enumerate(row) if token in self.end_tokens), len(row))
        # Without a chat format, a model goes on to invent the next question.
        text, end, _ = self.tokenizer.decode(row[:length], skip_special_tokens=True).partition(END_OF_ENTITIES)
        return Answer(text + end, is_cut=length == len(row) and not end)


def _end_tokens(of_checkpoint: int | list[int] | None, of_tokenizer: int | None) -> list[int]:
    """Return every token that ends an answer. A chat model's is often known only to its tokenizer."""
    listed = of_checkpoint if isinstance(of_checkpoint, list) else [of_checkpoint]
    return sorted({token for token in (*listed, of_tokenizer) if token is not None}) or [0]
