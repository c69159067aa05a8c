"""What a task ranks by, as the `[metric]` table of its file states it."""

import msgspec


class Metric(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The default is micro-F1."""
