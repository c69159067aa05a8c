"""A released Hugging Face token-classification model as a system, which learns nothing."""

import torch
from torch import Tensor, nn
from transformers import AutoModelForTokenClassification

from scorer import Problem, Task
from scorer.formats.bio import TAG
from scorer.problem import quoted
from scorer.task import task_for
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.heads.flat import FlatHead
from systems.heads.head import Head, HeadSpec
from systems.heads.settings import TagSettings
from systems.heads.sigmoid import SigmoidHead
from systems.heads.tagger import Tagger
from systems.heads.tags import tag_names
from systems.runtime import hardware
from systems.settings import Encoding


class Reorder(nn.Module):
    """This layer puts a checkpoint's logits in a head's order. A tag that the checkpoint lacks is never chosen."""

    order: Tensor

    def __init__(self, checkpoint_tags: list[str], head_tags: list[str]) -> None:
        super().__init__()
        order = [checkpoint_tags.index(tag) if tag in checkpoint_tags else -1 for tag in head_tags]
        self.register_buffer("order", torch.tensor(order))

    def forward(self, logits: Tensor) -> Tensor:
        return nn.functional.pad(logits, (0, 1), value=-torch.inf)[..., self.order]


def load_released(
    name: str, task: Task | None = None, *, normalise_arabic: bool = False, strict: bool = False
) -> Tagger:
    """Load a token-classification model as a tagger.

    A model with `O` among its labels is read as one softmax, and any other as a sigmoid per label. Types that `task`
    lacks are refused if `strict`, and otherwise make a task of their own.
    """
    model, tokenizer, missing = load_pretrained(
        name, AutoModelForTokenClassification, subwords="separate", ignore_mismatched_sizes=True
    )
    if missing:
        message = f"is not a trained token-classification model (it lacks {min(missing)}). Train a head on it."
        raise Problem(name, None, message)
    tags = [model.config.id2label[index] for index in range(model.config.num_labels)]
    for tag in tags:
        if not TAG.fullmatch(tag) or tags.count(tag) > 1:
            message = f"has the label {quoted(tag)}. Each id2label entry must be a different O, B-TYPE or I-TYPE."
            raise Problem(name, None, message)
    types = {tag[2:] for tag in tags if tag != "O"}
    if strict and task and not task.fits(types):
        raise Problem(name, None, f"has types that {task.name} lacks. Give `task='auto'`.")
    task = task_for(types, task)
    spec = HeadSpec(len(tags), task, 0, TagSettings(decoding="argmax"))
    head: Head
    if "O" in tags:
        head, head_tags = FlatHead(spec, task.labels), ["O", *tag_names(task.labels)]
    else:
        head, head_tags = SigmoidHead(spec), tag_names(task.labels)
    head.add_module("output", Reorder(tags, head_tags))
    # Released taggers are usually trained on words that were given to the tokenizer separately.
    encoder = Encoder(model, tokenizer, Encoding(normalise_arabic=normalise_arabic), "separate")
    return Tagger(encoder, head).to(hardware.device()).eval()
