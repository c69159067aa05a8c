"""A causal language model that can be held to a list of answers."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from inspect import signature
from itertools import takewhile
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.models.auto import modeling_auto

from scorer import Problem
from systems.encoding.batching import padded_batches
from systems.encoding.precision import precision_on
from systems.encoding.pretrained import load_config, load_pretrained
from systems.runtime import hardware
from systems.runtime.extras import require_extra

Tokens = tuple[int, ...]
# A branch that is less probable is not followed. Its answers share its probability equally.
FOLLOWED = 0.01
BATCH_TOKENS = 1024
# Prompts that open with at least this many equal tokens have them read once.
SHARED_OPENING = 64


class Choices:
    """Answers as a tree of their tokens. `forks` has, for each place with several ways on, each way's answers."""

    def __init__(self, paths: dict[str, Tokens]) -> None:
        if len(set(paths.values())) < len(paths):
            raise Problem(None, None, "this model's tokenizer cannot tell the labels apart. Choose another model.")
        ways: dict[Tokens, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for answer, path in paths.items():
            for at, token in enumerate(path):
                ways[path[:at]][token].append(answer)
        self.paths = paths
        self.forks = {place: dict(onward) for place, onward in ways.items() if len(onward) > 1}

    def forks_of(self, answer: str) -> list[Tokens]:
        path = self.paths[answer]
        return [path[:at] for at in range(len(path)) if path[:at] in self.forks]

    def fork_between(self, answers: Sequence[str]) -> Tokens:
        return common_opening([self.paths[answer] for answer in answers])


class LanguageModel(nn.Module):
    """At each fork the tokens that lead to an answer share all the probability, in training as in prediction."""

    def __init__(self, name: str, precision: str, four_bit: bool = False) -> None:
        super().__init__()
        config, device = load_config(name), hardware.device()
        causal, masked = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING, modeling_auto.MODEL_FOR_MASKED_LM_MAPPING
        if type(config) not in causal or type(config) in masked:
            raise Problem(name, None, "is not a causal language model. Name one, as in `encoder='Qwen/Qwen3-8B'`.")
        self.precision = precision_on(device, precision, config.model_type)
        loading: dict[str, Any] = {"dtype": hardware.HALF_TYPES.get(self.precision, torch.float32)}
        if four_bit:
            require_extra("4bit", "bitsandbytes")
            quantised = transformers.BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=loading["dtype"]
            )
            loading |= {"quantization_config": quantised, "device_map": {"": device}}
        self.model, self.tokenizer, _ = load_pretrained(name, transformers.AutoModelForCausalLM, **loading)
        self.to(device).requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return self.model.device

    def tokens(self, text: str) -> Tokens:
        return tuple(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def loss(self, prompts: Sequence[Tokens], answers: Sequence[str], choices: Choices) -> Tensor:
        """Summed over the batch."""
        forks = [choices.forks_of(answer) for answer in answers]
        states = self._states([prompt + own[-1] for prompt, own in zip(prompts, forks, strict=True)])
        steps = [(row, fork) for row, own in enumerate(forks) for fork in own]
        places = [row * states.size(1) + len(prompts[row]) + len(fork) - 1 for row, fork in steps]
        logits = self._logits(states, places, [choices.forks[fork] for _, fork in steps])
        right = [list(choices.forks[fork]).index(choices.paths[answers[row]][len(fork)]) for row, fork in steps]
        return nn.functional.cross_entropy(logits, hardware.sent(torch.tensor(right), self.device), reduction="sum")

    @torch.no_grad()
    def chances(self, prompts: Sequence[Tokens], choices: Choices) -> list[dict[str, float]]:
        """For each prompt, every answer's probability."""
        self.eval()
        found = [dict.fromkeys(choices.paths, 1 / len(choices.paths)) for _ in prompts]
        skipped, opening = self._opening(prompts)
        pending = [(row, choices.fork_between(list(choices.paths)), 1.0) for row in range(len(prompts))]
        while pending and choices.forks:
            asked, pending = pending, []
            rows = [prompts[row][skipped:] + fork for row, fork, _ in asked]
            for batch in padded_batches(list(map(len, rows)), BATCH_TOKENS, BATCH_TOKENS // 8):
                states = self._states([rows[at] for at in batch], opening)
                places = [number * states.size(1) + len(rows[at]) - 1 for number, at in enumerate(batch)]
                logits = self._logits(states, places, [choices.forks[asked[at][1]] for at in batch])
                for (row, fork, before), shares in zip(
                    (asked[at] for at in batch), logits.softmax(1).tolist(), strict=True
                ):
                    for answers, share in zip(choices.forks[fork].values(), shares, strict=False):
                        found[row].update(dict.fromkeys(answers, before * share / len(answers)))
                        if len(answers) > 1 and before * share >= FOLLOWED:
                            pending.append((row, choices.fork_between(answers), before * share))
        if not all(chance >= 0 for chances in found for chance in chances.values()):
            raise Problem(None, None, "this model's numbers overflow. Set precision to float32.")
        return found

    def _opening(self, prompts: Sequence[Tokens]) -> tuple[int, Any]:
        """How many tokens all the prompts open with, and the model's memory of those."""
        shared = common_opening([prompt[:-1] for prompt in prompts])
        if len(shared) < SHARED_OPENING or getattr(self.model, "_is_stateful", False):
            return 0, None
        ids = torch.tensor([shared], device=self.device)
        return len(shared), self.model.base_model(input_ids=ids, use_cache=True)[1]

    def _states(self, rows: Sequence[Tokens], opening: Any = None) -> Tensor:
        """(rows, tokens, width). No token sees the padding, which comes after it."""
        longest = max(map(len, rows))
        ids = hardware.sent(torch.tensor([row + row[-1:] * (longest - len(row)) for row in rows]), self.device)
        decoder, remembered = self.model.base_model, {}
        if opening is not None:
            (memory := copy.deepcopy(opening)).reorder_cache(ids.new_zeros(len(rows)))
            # Within transformers 5 the argument was renamed.
            remembered = {"cache" if "cache" in signature(decoder.forward).parameters else "past_key_values": memory}
        with hardware.autocast(self.device, self.precision):
            return decoder(input_ids=ids, use_cache=bool(remembered), **remembered)[0]

    def _logits(self, states: Tensor, places: Sequence[int], ways: Sequence[dict[int, list[str]]]) -> Tensor:
        """(places, most ways), from those rows of the output layer alone."""
        widest, output = max(map(len, ways)), self.model.get_output_embeddings()
        tokens = torch.tensor([[*onward, *[-1] * (widest - len(onward))] for onward in ways])
        tokens, at = hardware.sent(tokens, self.device), hardware.sent(torch.tensor(places), self.device)
        vectors = states.flatten(0, 1).index_select(0, at).float()
        logits = (output.weight[tokens].float() @ vectors.unsqueeze(2)).squeeze(2)
        logits = logits if getattr(output, "bias", None) is None else logits + output.bias[tokens]
        return logits.masked_fill(tokens < 0, -torch.inf)


def common_opening(rows: Sequence[Tokens]) -> Tokens:
    return tuple(same[0] for same in takewhile(lambda same: len(set(same)) == 1, zip(*rows, strict=False)))
