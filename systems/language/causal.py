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
# Each branch has a copy of its prompt's keys and values. Branches go through together up to this many tokens of those.
CACHED_TOKENS = 4096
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


class Context(NamedTuple):
    """The keys and values of the first `length` tokens of each row."""

    length: int = 0
    cache: Any = None

    def for_rows(self, rows: list[int]) -> "Context":
        """Return a copy with these rows, in this order. A model adds to the cache that it is given."""
        if self.cache is None:
            return self
        cache = copy.deepcopy(self.cache)
        cache.reorder_cache(torch.tensor(rows))
        return Context(self.length, cache)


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
        prefix = common_prefix([prompt[:-1] for prompt in prompts])
        shared = self._read([prefix], Context()) if len(prefix) >= SHARED_PREFIX else Context()
        found: list[dict[str, float]] = [{} for _ in prompts]
        sizes = [len(prompt) - shared.length for prompt in prompts]
        for batch in padded_batches(sizes, BATCH_TOKENS, BATCH_TOKENS // 8):
            for at, probabilities in zip(batch, self._follow([prompts[at] for at in batch], tree, shared), strict=True):
                found[at] = probabilities
        if not all(probability >= 0 for of_prompt in found for probability in of_prompt.values()):  # false for NaN
            raise Problem(None, None, "this model's numbers overflow. Set precision to float32.")
        return found

    def _follow(self, prompts: Sequence[Tokens], tree: LabelTree, shared: Context) -> list[dict[str, float]]:
        """Read a batch of prompts once. Each round then reads one more fork of every open branch."""
        found = [dict.fromkeys(tree.paths, 1 / len(tree.paths)) for _ in prompts]
        if not tree.forks:
            return found
        # All are read up to the same place, so the cache holds no padding, and needs no mask or positions of ours.
        length = min(map(len, prompts)) - 1
        context = self._read([prompt[:length] for prompt in prompts], shared.for_rows([0] * len(prompts)))
        at_once = max(len(prompts), (CACHED_TOKENS if context.length else BATCH_TOKENS) // max(map(len, prompts)))
        first_fork = tree.fork_between(list(tree.paths))
        waiting = [Branch(number, first_fork, 1.0) for number in range(len(prompts))]
        while waiting:
            branches, waiting = waiting[:at_once], waiting[at_once:]
            rows = [prompts[branch.prompt][context.length :] + branch.fork for branch in branches]
            decisions = [Decision(at, len(rows[at]) - 1, list(tree.forks[b.fork])) for at, b in enumerate(branches)]
            logits = self._logits(rows, decisions, context.for_rows([branch.prompt for branch in branches]).cache)
            for branch, shares in zip(branches, logits.softmax(1).tolist(), strict=True):
                for labels, share in zip(tree.forks[branch.fork].values(), shares, strict=False):  # then padding
                    probability = branch.probability * share
                    found[branch.prompt].update(dict.fromkeys(labels, probability / len(labels)))
                    if len(labels) > 1 and probability >= FOLLOWED:
                        waiting.append(Branch(branch.prompt, tree.fork_between(labels), probability))
        return found

    def _read(self, texts: Sequence[Tokens], context: Context) -> Context:
        """Extend a context to the end of these equally long texts, if this model can go on from a cache."""
        if len(texts[0]) == context.length or not self._continues_from_cache:
            return context
        ids = self._tensor([text[context.length :] for text in texts])
        with hardware.autocast(self.device, self.precision):
            output = self.model.base_model(input_ids=ids, **self._cache_arguments(context.cache), use_cache=True)
        return Context(len(texts[0]), output[1])

    @cached_property
    def _continues_from_cache(self) -> bool:
        """Whether the cache holds keys and values alone. From a recurrent state, many models take one token only."""
        if getattr(self.model, "_is_stateful", False):
            return False
        with hardware.autocast(self.device, self.precision):
            output = self.model.base_model(input_ids=self._tensor([[0, 0]]), use_cache=True)
        cache: Any = output[1] if len(output) > 1 else None
        if type(cache) is not transformers.DynamicCache:
            return False
        return all(type(layer).__name__ in PLAIN_LAYERS for layer in cache.layers)

    def _cache_arguments(self, cache: Any) -> dict[str, Any]:
        # Within transformers 5 the argument was renamed.
        name = "cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"
        return {} if cache is None else {name: cache}

    def _logits(self, rows: Sequence[Tokens], decisions: Sequence[Decision], cache: Any = None) -> Tensor:
        """Return the logits (decisions, most tokens) of each decision's tokens, padded with minus infinity.

        The rows go on from `cache`. The whole model runs, since many families scale or cap their output layer's values.
        """
        longest = max(map(len, rows))
        # No token sees the padding, which comes after it.
        ids = self._tensor([row + row[-1:] * (longest - len(row)) for row in rows])
        inputs = {"input_ids": ids, "use_cache": cache is not None, **self._cache_arguments(cache)}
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
