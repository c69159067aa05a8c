"""Completing the declaration of a file from its first records.

What the user names comes first, then what the task declares, then the usual names of fields, and last the evidence
of the values. Where several readings remain, a ValueError names the key that settles it.

`survey` lists the fields. `labels` picks the one with the entities, `roles` the fields of an entity, and `words` the
text or the tokens. `rows` does that for a table with a row for each entity. `relations` picks the field of relations,
`arguments` the fields of one relation, and `declaring` puts it all together.
"""
