"""The model of `lora`. Its run holds the adapter in PEFT's files, and knows the base model by name and fingerprint."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
import peft
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from scorer import Problem, Score, Sentence
from scorer.formats.atomic import whole_file
from scorer.relations.pair import Pair, pairs_of
from systems.encoding import provenance
from systems.encoding.precision import training_precision
from systems.encoding.pretrained import load_config
from systems.language.causal import LanguageModel
from systems.language.files import ADAPTER_FILES
from systems.language.four_bit import keep_differentiable
from systems.language.label_tree import LabelTree, Tokens
from systems.language.migration import learnt_on_unscaled_logits
from systems.relations.marks import GAP, marked, tell_placing
from systems.runs.fitting import begun
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runs.tensor_files import save_tensors
from systems.runtime import hardware
from systems.system import Data
from systems.training.starting import checkpoint_gradients

CHUNK = 5_000
QUESTION = "\nRelation of {} to {}:"
NAME_CHARACTERS = 60
# How PEFT names the weights of a model that it wraps.
WRAPPED = "base_model.model."


class AdaptedModel(nn.Module):
    """A frozen language model with a LoRA adapter on every linear layer. The training loop knows it as `encoder`.

    It predicts in the precision of its training, whose manifest is `begun` once that has started.
    """

    def __init__(self, name: str, settings: Any, manifest: Manifest, begun: Manifest | None) -> None:
        super().__init__()
        self.manifest = manifest
        self.max_subwords = settings.max_subwords
        precision = training_precision(hardware.device(), settings.precision, load_config(name), begun)
        self.encoder = LanguageModel(
            name, precision, settings.four_bit, unscaled_logits=learnt_on_unscaled_logits(manifest)
        )
        keep_differentiable(self.encoder)
        self.config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            r=settings.rank,
            lora_alpha=settings.alpha,
            lora_dropout=settings.dropout,
            target_modules="all-linear",
        )
        torch.manual_seed(settings.own_seed)
        try:
            peft.inject_adapter_in_model(self.config, self.encoder.model)
        except ImportError as error:  # before 0.22, PEFT fails beside an old torchao, such as Colab's
            remedy = "Upgrade PEFT from the project's folder: pip install '.[lora]'"
            raise Problem(None, None, f"PEFT {peft.__version__} cannot be used here: {error}. {remedy}") from None
        for parameter in self.parameters():
            if parameter.requires_grad:
                parameter.data = parameter.data.float()  # small steps vanish in half precision
        tokenizer = self.encoder.tokenizer
        self.start = () if tokenizer.bos_token_id is None else (tokenizer.bos_token_id,)
        end = (tokenizer.eos_token_id or 0,)
        self.labels = LabelTree({label: self.encoder.tokens(f" {label}") + end for label in manifest.relations.labels})

    def forward(self, prompts: Sequence[Tokens], labels: Sequence[str]) -> Tensor:
        return self.encoder.loss(prompts, labels, self.labels)

    def prompt(self, pair: Pair) -> Tokens:
        """Return the marked sentence, and then the mentions again, since a causal model read them without context."""
        tokens, relations = self.encoder.tokens, self.manifest.relations
        text = marked(pair, relations.typed, relations.subject_first)
        sentence = tokens(" ".join(text.words))
        if len(sentence) > self.max_subwords:
            sizes = {word: len(tokens(f" {word}")) for word in {GAP, *text.words}}
            sentence = tokens(" ".join(text.within(self.max_subwords, sizes).words))
        names = (mention.text[:NAME_CHARACTERS] for mention in (pair.subject, pair.object))
        return self.start + sentence + tokens(QUESTION.format(*names))

    def predict(self, sentences: Iterable[Sentence]) -> Iterator[Pair]:
        stream = iter(sentences)
        while pairs := pairs_of(islice(stream, CHUNK)):
            with hardware.memory_advice("Train it with four_bit set to true, or use a larger device."):
                probabilities = self.encoder.label_probabilities(list(map(self.prompt, pairs)), self.labels)
            yield from map(Pair.with_likeliest, pairs, probabilities)


class AdapterObjective:
    """The objective of `lora`, which learns to write each prompt's label and is scored on dev."""

    def __init__(self, data: Data, run: Run) -> None:
        self.data, self.run = data, run
        if len(data.manifest.relations.labels) < 2:
            raise Problem(data.train[0].path, None, "has only one label, so there is nothing to learn.")
        pairs, name = pairs_of(data.train), provenance.located(data.settings.encoder, data.base)
        tell_placing(pairs)
        data.manifest.relations.typed = any(pair.subject.type for pair in pairs)
        self.model = AdaptedModel(name, data.settings, data.manifest, begun(run))
        data.manifest.record_encoder(provenance.weights_fingerprint(name))
        if data.settings.gradient_checkpointing:
            checkpoint_gradients(self.model.encoder.model, name)
        self.rows = [(self.model.prompt(pair), str(pair.label)) for pair in pairs]
        self.examples = self.targets = len(pairs)

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Tokens, str]], list[int]]:
        return self.rows, [len(prompt) + len(self.model.labels.forks_of(label)[-1]) for prompt, label in self.rows]

    def score(self) -> Score | None:
        return self.data.dev_score(self.model)

    def keep(self) -> None:
        weights = peft.get_peft_model_state_dict(self.model.encoder.model, save_embedding_layers=False)
        weights_path, config_path = (self.run.folder / name for name in ADAPTER_FILES)
        save_tensors(weights_path, {WRAPPED + name: tensor for name, tensor in weights.items()}, format="pt")
        config = self.model.config.to_dict() | {"base_model_name_or_path": self.data.settings.encoder}
        with whole_file(config_path) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(config, order="sorted")))
        self.run.save_manifest(self.data.manifest)


def load_adapted(run: Run, settings: Any) -> AdaptedModel:
    manifest, name = run.manifest(), provenance.located_from(settings.encoder, run)
    run.require_files(ADAPTER_FILES)
    model = AdaptedModel(name, settings, manifest, begun=manifest)
    provenance.require_same_weights(name, run)
    weights = load_file(run.folder / ADAPTER_FILES[0])
    peft.set_peft_model_state_dict(model.encoder.model, {k.removeprefix(WRAPPED): v for k, v in weights.items()})
    # Merging saves a sixth of the time. In fewer bits than float32's, it would round away much of the adapter.
    for layer in model.modules():
        if isinstance(layer, peft.tuners.lora.Linear) and layer.weight.dtype == torch.float32:
            layer.merge()
    return model.eval()
