"""A causal language model whose output is constrained to a list of labels."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from inspect import signature
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from transformers import Cache, DynamicCache
from transformers.models.auto import modeling_auto

from scorer import Problem
from systems.encoding.batching import padded_batches
from systems.encoding.precision import precision_on
from systems.encoding.pretrained import load_config, load_pretrained
from systems.language.four_bit import four_bit_loading, import_bitsandbytes_offline
from systems.language.label_tree import LabelTree, Tokens, common_prefix
from systems.runtime import hardware
from systems.runtime.onednn import use_quickest_products

# A branch that is less probable is not followed. Its labels share its probability equally.
FOLLOWED = 0.01
BATCH_TOKENS = 1024
# Each branch reads again what its prompt has beyond the batch's shortest, so a batch's lengths must be close.
BATCH_PADDING = 32
# Each branch has a copy of its prompt's keys and values. Branches go through together up to this many tokens of those.
CACHED_TOKENS = 2048
# The layers of a cache that hold keys and values, or nothing. They are named, since not every release has them all.
PLAIN_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")
# Prompts that begin with at least this many equal tokens have them read once.
SHARED_PREFIX = 64


class Decision(NamedTuple):
    """A choice among `tokens`, which the model makes after reading a row of the batch up to `position`."""

    row: int
    position: int
    tokens: list[int]


class Branch(NamedTuple):
    """A fork that a prompt reaches with this probability."""

    prompt: int
    fork: Tokens
    probability: float


class LanguageModel(nn.Module):
    """At each fork the tokens that lead to a label share all the probability, in training as in prediction."""

    def __init__(self, name: str, precision: str, four_bit: bool = False, *, unscaled_logits: bool = False) -> None:
        super().__init__()
        import_bitsandbytes_offline()
        config, device = load_config(name), hardware.device()
        causal, masked = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING, modeling_auto.MODEL_FOR_MASKED_LM_MAPPING
        if type(config) not in causal or type(config) in masked:
            raise Problem(name, None, "is not a causal language model. Name one, as in `encoder='Qwen/Qwen3-8B'`.")
        self.precision = precision_on(device, precision, config.model_type)
        self.unscaled_logits = unscaled_logits
        dtype = hardware.HALF_TYPES.get(self.precision, torch.float32)
        loading = four_bit_loading(dtype, device) if four_bit else {}
        self.model, self.tokenizer, _ = load_pretrained(name, transformers.AutoModelForCausalLM, dtype=dtype, **loading)
        use_quickest_products(self.model)
        self.to(device).requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return self.model.device

    def tokens(self, text: str) -> Tokens:
        return tuple(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def loss(self, prompts: Sequence[Tokens], labels: Sequence[str], tree: LabelTree) -> Tensor:
        """Return the labels' negative log-probability, summed over the batch."""
        rows, decisions, targets = [], [], []
        for row, (prompt, label) in enumerate(zip(prompts, labels, strict=True)):
            forks = tree.forks_of(label)
            rows.append(prompt + forks[-1])
            decisions += [Decision(row, len(prompt) + len(fork) - 1, list(tree.forks[fork])) for fork in forks]
            targets += [tree.branch_to(label, fork) for fork in forks]
        return nn.functional.cross_entropy(self._logits(rows, decisions), self._tensor(targets), reduction="sum")

    @torch.no_grad()
    def label_probabilities(self, prompts: Sequence[Tokens], tree: LabelTree) -> list[dict[str, float]]:
        """Return every label's probability for each prompt."""
        self.eval()
        shared = self._read_shared_prefix(prompts)
        found: list[dict[str, float]] = [{} for _ in prompts]
        sizes = [len(prompt) - _length_of(shared) for prompt in prompts]
        for batch in padded_batches(sizes, BATCH_TOKENS, BATCH_PADDING):
            for at, probabilities in zip(batch, self._follow([prompts[at] for at in batch], tree, shared), strict=True):
                found[at] = probabilities
        if not all(probability >= 0 for of_prompt in found for probability in of_prompt.values()):  # false for NaN
            raise Problem(None, None, "this model's numbers overflow. Set precision to float32.")
        return found

    def _follow(self, prompts: Sequence[Tokens], tree: LabelTree, shared: Cache | None) -> list[dict[str, float]]:
        """Read a batch of prompts up to the first fork. The open branches then go on from their keys and values."""
        found = [dict.fromkeys(tree.paths, 1 / len(tree.paths)) for _ in prompts]
        if not tree.forks:
            return found
        first_fork = tree.fork_between(list(tree.paths))
        branches = [Branch(number, first_fork, 1.0) for number in range(len(prompts))]
        cache = _rows_of(shared, [0] * len(prompts))
        waiting = self._take_forks(branches, prompts, tree, cache, found)
        shortest, longest = min(map(len, prompts)), max(map(len, prompts))
        if cache is not None and shortest < longest:
            cache.crop(shortest - longest)  # without padding, it needs no mask or positions, which families differ in
        at_once = max(len(prompts), (BATCH_TOKENS if cache is None else CACHED_TOKENS) // longest)
        while waiting:
            waiting.sort(key=lambda branch: len(prompts[branch.prompt]) + len(branch.fork))
            branches, waiting = waiting[:at_once], waiting[at_once:]
            waiting += self._take_forks(branches, prompts, tree, _rows_of(cache, [b.prompt for b in branches]), found)
        return found

    def _take_forks(
        self,
        branches: list[Branch],
        prompts: Sequence[Tokens],
        tree: LabelTree,
        cache: Cache | None,
        found: list[dict[str, float]],
    ) -> list[Branch]:
        """Divide each branch's probability among its labels in `found`, and return the branches to follow next."""
        rows = [(prompts[branch.prompt] + branch.fork)[_length_of(cache) :] for branch in branches]
        decisions = [Decision(at, len(rows[at]) - 1, list(tree.forks[b.fork])) for at, b in enumerate(branches)]
        followed = []
        for branch, shares in zip(branches, self._logits(rows, decisions, cache).softmax(1).tolist(), strict=True):
            for labels, share in zip(tree.forks[branch.fork].values(), shares, strict=False):  # the rest is padding
                probability = branch.probability * share
                found[branch.prompt].update(dict.fromkeys(labels, probability / len(labels)))
                if len(labels) > 1 and probability >= FOLLOWED:
                    followed.append(Branch(branch.prompt, tree.fork_between(labels), probability))
        return followed

    def _read_shared_prefix(self, prompts: Sequence[Tokens]) -> Cache | None:
        """Return the keys and values of the tokens that all prompts begin with, if the model can go on from them."""
        if not self._continues_from_cache:
            return None
        cache = DynamicCache()  # without a config it keeps what has left a sliding window, so it can be cropped
        prefix = common_prefix([prompt[:-1] for prompt in prompts])
        if len(prefix) >= SHARED_PREFIX:
            with hardware.autocast(self.device, self.precision):
                self.model.base_model(input_ids=self._tensor([prefix]), **self._cache_arguments(cache))
        return cache

    @cached_property
    def _continues_from_cache(self) -> bool:
        """Whether the cache holds keys and values alone. From a recurrent state, many models take one token only."""
        if getattr(self.model, "_is_stateful", False):
            return False
        with hardware.autocast(self.device, self.precision):
            output = self.model.base_model(input_ids=self._tensor([[0, 0]]), use_cache=True)
        cache: Any = output[1] if len(output) > 1 else None
        if type(cache) is not DynamicCache:
            return False
        return all(type(layer).__name__ in PLAIN_LAYERS for layer in cache.layers)

    def _cache_arguments(self, cache: Cache | None) -> dict[str, Any]:
        # Within transformers 5 the argument was renamed.
        name = "cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"
        return {"use_cache": False} if cache is None else {"use_cache": True, name: cache}

    def _logits(self, rows: Sequence[Tokens], decisions: Sequence[Decision], cache: Cache | None = None) -> Tensor:
        """Return the logits (decisions, most tokens) of each decision's tokens, padded with minus infinity.

        The rows go on from `cache`, and are added to it. The whole model runs, since many families scale or cap what
        their output layer gives.
        """
        longest = max(map(len, rows))
        # No token sees the padding, which comes after it.
        ids = self._tensor([row + row[-1:] * (longest - len(row)) for row in rows])
        inputs = {"input_ids": ids, **self._cache_arguments(cache)}
        with self._output_only_for(decisions, longest), hardware.autocast(self.device, self.precision):
            if self.unscaled_logits:
                logits = self.model.get_output_embeddings()(self.model.base_model(**inputs)[0])
            else:
                logits = self.model(**inputs).logits  # (1, decisions, vocabulary)
        most = max(len(decision.tokens) for decision in decisions)
        tokens = self._tensor([decision.tokens + [-1] * (most - len(decision.tokens)) for decision in decisions])
        return logits[0].float().gather(1, tokens.clamp(min=0)).masked_fill(tokens < 0, -torch.inf)

    @contextmanager
    def _output_only_for(self, decisions: Sequence[Decision], row_length: int) -> Iterator[None]:
        """Let the output layer see only the decisions' positions, and give their tokens' logits in float32.

        Logits for every position would take gigabytes, and bf16 rounds a typical logit by up to 0.06.
        """
        positions = self._tensor([decision.row * row_length + decision.position for decision in decisions])
        tokens = self._tensor(sorted({token for decision in decisions for token in decision.tokens}))

        def select_positions(layer: Any, inputs: tuple[Tensor, ...]) -> Tensor:
            return inputs[0].flatten(0, 1).index_select(0, positions).unsqueeze(0)  # (1, decisions, width)

        def recompute_tokens(layer: Any, inputs: tuple[Tensor, ...], logits: Tensor) -> Tensor:
            with torch.autocast(self.device.type, enabled=False):
                exact = inputs[0].float() @ layer.weight[tokens].float().T  # (1, decisions, tokens)
            if getattr(layer, "bias", None) is not None:
                exact = exact + layer.bias[tokens]
            return logits.float().scatter(2, tokens.expand_as(exact), exact)

        output = self.model.get_output_embeddings()
        with output.register_forward_pre_hook(select_positions), output.register_forward_hook(recompute_tokens):
            yield

    def _tensor(self, integers: Sequence[Any]) -> Tensor:
        return hardware.sent(torch.tensor(integers), self.device)


def _length_of(cache: Cache | None) -> int:
    return 0 if cache is None else cache.get_seq_length()


def _rows_of(cache: Cache | None, rows: list[int]) -> Cache | None:
    """Return a copy of the cache with these rows, in this order."""
    if cache is not None:
        cache = copy.deepcopy(cache)
        cache.reorder_cache(torch.tensor(rows))
    return cache
