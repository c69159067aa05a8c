"""What packing an upload, and validating one, return."""

import io
import zipfile
from dataclasses import dataclass, field

from scorer.corpus import Corpus
from scorer.problem import Problem


@dataclass(frozen=True)
class Submission:
    """`entities` are those written, by domain. Unless the task says `zip = false`, the upload is `zipped()`."""

    files: dict[str, bytes]
    entities: dict[str, int]
    dropped: int
    warnings: list[Problem]
    task: str
    relations: int = 0
    dropped_relations: int = 0

    def zipped(self) -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in self.files.items():
                member = zipfile.ZipInfo(name)  # undated, so that the same prediction gives the same zip
                member.external_attr = 0o100644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()


@dataclass
class Verdict:
    """`corpus` is aligned with the test set, if there was one."""

    corpus: Corpus
    warnings: list[Problem] = field(default_factory=list)
