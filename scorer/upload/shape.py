"""Whether a file of records has the layout that the organisers expect."""

from scorer.corpus import Corpus
from scorer.declaration import Declaration
from scorer.formats.counting import Counting
from scorer.problem import Problem


def require_shape(upload: Corpus, wanted: Declaration, *, is_declared: bool = True) -> list[Problem]:
    """Refuse an upload that differs from this layout, and return the warnings.

    A layout that `is_declared` comes from the organisers' example. Any other is the test file's, whose texts and
    further fields they may not need.
    """
    found = upload.layout.declaration
    if not found:
        raise _unlike(upload, f"has {upload.layout.reading or 'other files'}", f"is {_container(wanted)}")
    if _container(found) != _container(wanted):
        raise _unlike(upload, f"is {_container(found)}", f"is {_container(wanted)}")
    if _entities(found) != _entities(wanted):
        raise _unlike(upload, f"has {_entities(found)}", f"has {_entities(wanted)}")
    if wanted.relations and upload.relation_labels and _relations(found) != _relations(wanted):
        raise _unlike(upload, f"has {_relations(found)}", f"has {_relations(wanted)}")
    ours, theirs = Counting(**wanted.counting | found.counting), Counting(**found.counting | wanted.counting)
    if ours != theirs:
        raise _unlike(upload, f"has {ours}", f"has {theirs}")
    needed = [*filter(None, [wanted.id]), *wanted.words, *wanted.fields]
    lacking = [path for path in needed if path not in found.fields]
    if is_declared and wanted.container == "table" and wanted.fields and found.fields != wanted.fields:
        raise _unlike(upload, f"has the columns {', '.join(found.fields)}", f"has {', '.join(wanted.fields)}")
    if is_declared and wanted.relations.field and wanted.relations.field not in found.fields:
        lacking.append(wanted.relations.field)
    if lacking and is_declared and wanted.container != "python":
        raise _unlike(upload, f"lacks {lacking[0]}", "has it")
    if lacking and not is_declared:
        return [Problem(upload.path, None, f"lacks the test set's {lacking[0]}. Check that the organisers allow that.")]
    return []


def _container(declared: Declaration) -> str:
    if declared.container == "table":
        return f"a table with {declared.delimiter!r} between cells and {'a' if declared.header else 'no'} header"
    names = {"json lines": "JSON Lines", "json array": "a JSON array", "json object": "a JSON object by id"}
    name = names.get(str(declared.container), str(declared.container))
    return f"{name} under {declared.under}" if declared.under else name


def _entities(declared: Declaration) -> str:
    entities = declared.entities
    if not entities.listing:
        return "no list of entities"
    place = f" in {entities.field}" if entities.field else " in rows"
    if entities.listing in ("tags", "characters"):
        return f"{entities.listing}{place}"
    fields = [path for path in entities.places if path in entities.fields]
    return f"entities{place} with the fields {', '.join(fields)}"


def _relations(declared: Declaration) -> str:
    relations = declared.relations
    return f"relations in {relations.field or 'rows'} with the fields {', '.join(relations.places)}"


def _unlike(upload: Corpus, found: str, wanted: str) -> Problem:
    return Problem(upload.path, None, f"{found}, unlike the task's upload, which {wanted}. Pack it with submit.")
