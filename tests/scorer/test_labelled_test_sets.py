"""No label of a test set reaches an upload, whatever holds it."""

import json

import msgspec
import pytest

from scorer import Corpus, Span, Task, read
from scorer.upload.submission import submission

TASK = Task("t", ("PER", "LOC"), form="test")
RECORD = {"id": "a1", "text": "Ada left Oslo", "lang": "en", "entities": [[0, 3, "PER"]]}
SECRETS = {"x": "sarcasm", "y": 731, "z": True, "meta": {"topic": "sarcasm"}, "class": {"id": 731}}
LABELLED = {
    "t.jsonl": json.dumps(RECORD | SECRETS) + "\n",
    "t.csv": 'id,text,lang,entities,x,y\na1,Ada left Oslo,en,"[[0, 3, ""PER""]]",sarcasm,731\n',
    "rows.csv": "sentence_id,token,tag,x,lang\na1,Ada,B-PER,sarcasm,en\na1,left,O,sarcasm,en\na1,Oslo,O,sarcasm,en\n",
    "t.conll": "# id = a1\n# lang = en\n# x = sarcasm\n# y: 731\nAda\tB-PER\nleft\tO\nOslo\tO\n",
}


def uploaded(path, task=TASK):
    test = read(path, gold=True)
    answer = Corpus([one.with_spans([Span("LOC", 2, 3)]) for one in test])
    [content] = submission(answer, test, task, "Us").files.values()
    return content.decode()


@pytest.mark.parametrize("name", LABELLED)
def test_a_label_of_the_whole_text_is_emptied_unless_the_task_keeps_its_field(file, name, caplog):
    caplog.set_level("INFO")
    content = uploaded(file(name, LABELLED[name]))
    assert not any(secret in content for secret in ("sarcasm", "731", "true", "PER"))
    assert all(kept in content for kept in ("a1", "en", "Ada", "LOC"))
    assert "keep_fields" in caplog.text
    assert "sarcasm" in uploaded(name, msgspec.structs.replace(TASK, keep_fields=("x",)))


def test_it_is_not_copied_into_an_upload_of_another_layout(file):
    entities = {"field": "found", "listing": "list", "start": "1", "end": "2", "type": "3", "fields": ["1", "2", "3"]}
    layout = {"container": "json lines", "id": "id", "fields": ["id", "x", "lang", "found"], "entities": entities}
    task = msgspec.convert({"name": "t", "types": TASK.types, "form": "test", "layouts": {"upload": layout}}, Task)
    content = uploaded(file("t.jsonl", LABELLED["t.jsonl"]), task)
    assert json.loads(content) == {"id": "a1", "x": "", "lang": "en", "found": [[9, 13, "LOC"]]}


def test_a_blind_test_set_keeps_all_its_fields(file):
    blind = RECORD | {"entities": [], "model": "large", "year": 2020}
    assert '"model": "large", "year": 2020' in uploaded(file("t.jsonl", json.dumps(blind) + "\n"))
