"""Exporting a head that is one linear layer as a token classifier, which transformers loads without this package."""

from typing import Any

import torch
import transformers

from systems.encoding.pretrained import save_pretrained
from systems.heads.tagger import Tagger
from systems.heads.tagger_files import HEAD_FILE, export_model
from systems.heads.tags import tag_names
from systems.runs.tensor_files import save_tensors
from systems.system import Export, Usage

PIPELINE = """\
```python
from transformers import pipeline

tagger = pipeline("token-classification", model=$folder, aggregation_strategy="first")
print(tagger($sentence))
```

The pipeline takes each word's likeliest tag. For the decoding that gave the scores below, use the package:"""

SIGMOIDS = """\
Each label has a sigmoid of its own and there is no `O`, so entities may nest, and `pipeline` does not apply.

```python
from transformers import AutoModelForTokenClassification, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained($folder)
model = AutoModelForTokenClassification.from_pretrained($folder)
text = " " + $sentence
inputs = tokenizer(text, return_tensors="pt")
probabilities, words = model(**inputs).logits[0].sigmoid(), inputs.word_ids()
for position, word in enumerate(words):
    if word is not None and words.index(word) == position:  # a word's first piece
        tags = [model.config.id2label[tag] for tag, value in enumerate(probabilities[position]) if value > 0.5]
        print(text[slice(*inputs.word_to_chars(word))], tags)
```

For spans, decoded as for the scores below, use the package:"""


def export_one_softmax(tagger: Tagger, export: Export) -> Usage:
    """Export a head with one softmax over `O` and the tags of the main types, as transformers' pipeline expects."""
    types, limit = tagger.task.types, "It finds only the outermost entities."
    if _save_as_token_classifier(tagger, ["O", *tag_names(types)], export):
        limits = (limit, _limit_under_transformers(tagger))
        return Usage(PIPELINE, "transformers", "token-classification", labels=types, limits=limits)
    return export_model(tagger, export)._replace(labels=types, limits=(limit,))


def export_sigmoids(tagger: Tagger, export: Export) -> Usage:
    """Export a head with a sigmoid for each tag."""
    if _save_as_token_classifier(tagger, tag_names(tagger.task.labels), export):
        return Usage(SIGMOIDS, "transformers", limits=(_limit_under_transformers(tagger),))
    return export_model(tagger, export)


def _save_as_token_classifier(tagger: Tagger, tags: list[str], export: Export) -> bool:
    """Save the tagger as transformers' own model, and return whether there is one that gives the same logits."""
    classifier = _token_classifier(tagger.cpu(), tags)
    if classifier is None:
        return False
    save_pretrained(export.target.folder, tagger.encoder.tokenizer, classifier)
    save_tensors(export.target.folder / HEAD_FILE, tagger.head.state_dict())
    return True


def _token_classifier(tagger: Any, tags: list[str]) -> Any:
    head, encoder = tagger.head, tagger.encoder
    if encoder.pooled or encoder.model.config.is_encoder_decoder:
        return None
    config = encoder.model.config.from_dict(encoder.model.config.to_dict())
    config.id2label = dict(enumerate(tags))
    config.label2id = {tag: index for index, tag in enumerate(tags)}
    try:
        classifier = transformers.AutoModelForTokenClassification.from_config(config).eval()
        classifier.base_model.load_state_dict(encoder.model.state_dict(), strict=False)
        classifier.classifier.load_state_dict(head.output.state_dict())
    except (ValueError, AttributeError, RuntimeError):  # this family has no such model, or one of another shape
        return None
    probe = encoder.tokenizer("a b c", return_tensors="pt")
    with torch.no_grad():
        logits = head.output(encoder.states(probe["input_ids"], probe["attention_mask"]))
        return classifier if torch.allclose(logits, classifier(**probe).logits, atol=1e-4) else None


def _limit_under_transformers(tagger: Tagger) -> str:
    limit = "Under transformers, a sentence must fit the encoder"
    if tagger.head.spec.settings.normalise_arabic:
        limit += ", and Arabic should have no vowel marks or tatweel"
    return f"{limit}. The package sees to that."
