"""A causal language model whose output is constrained to a list of labels."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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

# A branch that is less probable is not followed. Its labels share its probability equally.
FOLLOWED = 0.01
BATCH_TOKENS = 1024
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
        """Return every label's probability for each prompt. Each round reads one more fork of every open branch."""
        self.eval()
        found = [dict.fromkeys(tree.paths, 1 / len(tree.paths)) for _ in prompts]
        prefix_length, prefix_cache = self._read_shared_prefix(prompts)
        first_fork = tree.fork_between(list(tree.paths))
        branches = [Branch(number, first_fork, 1.0) for number in range(len(prompts))]
        while branches and tree.forks:
            rows = [prompts[branch.prompt][prefix_length:] + branch.fork for branch in branches]
            shares = self._next_token_shares(rows, [list(tree.forks[b.fork]) for b in branches], prefix_cache)
            followed = []
            for branch, own_shares in zip(branches, shares, strict=True):
                for labels, share in zip(tree.forks[branch.fork].values(), own_shares, strict=True):
                    probability = branch.probability * share
                    found[branch.prompt].update(dict.fromkeys(labels, probability / len(labels)))
                    if len(labels) > 1 and probability >= FOLLOWED:
                        followed.append(Branch(branch.prompt, tree.fork_between(labels), probability))
            branches = followed
        if not all(probability >= 0 for of_prompt in found for probability in of_prompt.values()):  # false for NaN
            raise Problem(None, None, "this model's numbers overflow. Set precision to float32.")
        return found

    def _next_token_shares(self, rows: list[Tokens], tokens: list[list[int]], prefix_cache: Any) -> list[list[float]]:
        """Return, for each row, how the probability of the next token divides among that row's `tokens`."""
        shares: list[list[float]] = [[] for _ in rows]
        for batch in padded_batches(list(map(len, rows)), BATCH_TOKENS, BATCH_TOKENS // 8):
            decisions = [Decision(number, len(rows[at]) - 1, tokens[at]) for number, at in enumerate(batch)]
            logits = self._logits([rows[at] for at in batch], decisions, prefix_cache)
            for at, padded in zip(batch, logits.softmax(1).tolist(), strict=True):
                shares[at] = padded[: len(tokens[at])]
        return shares

    def _read_shared_prefix(self, prompts: Sequence[Tokens]) -> tuple[int, Any]:
        """Return how many tokens all the prompts begin with, and the model's key-value cache of those tokens."""
        prefix = common_prefix([prompt[:-1] for prompt in prompts])
        if len(prefix) < SHARED_PREFIX or getattr(self.model, "_is_stateful", False):
            return 0, None
        return len(prefix), self.model.base_model(input_ids=self._tensor([prefix]), use_cache=True)[1]

    def _logits(self, rows: Sequence[Tokens], decisions: Sequence[Decision], prefix_cache: Any = None) -> Tensor:
        """Return the logits (decisions, most tokens) of each decision's tokens, padded with minus infinity.

        The whole model runs, since many families scale or cap what their output layer gives.
        """
        longest = max(map(len, rows))
        # No token sees the padding, which comes after it.
        inputs = {"input_ids": self._tensor([row + row[-1:] * (longest - len(row)) for row in rows])}
        if prefix_cache is not None:
            cache = copy.deepcopy(prefix_cache)
            cache.reorder_cache(self._tensor([0] * len(rows)))
            # Within transformers 5 the argument was renamed.
            inputs["cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"] = cache
        with self._output_only_for(decisions, longest), hardware.autocast(self.device, self.precision):
            if self.unscaled_logits:
                states = self.model.base_model(**inputs, use_cache=prefix_cache is not None)[0]
                logits = self.model.get_output_embeddings()(states)
            else:
                logits = self.model(**inputs, use_cache=prefix_cache is not None).logits  # (1, decisions, vocabulary)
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
