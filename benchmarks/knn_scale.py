"""Exact search in a store of full size, with random vectors: the time of a search does not depend on their values."""

import resource
import time

import torch

from benchmarks.shell import show
from systems.knn.store import Store

ENTRIES, WIDTH, QUERIES = 400_000, 768, 2048


def main() -> None:
    torch.manual_seed(0)
    vectors = torch.randn(ENTRIES, WIDTH)
    store = Store(vectors.div_(vectors.norm(dim=1, keepdim=True)), torch.randint(43, (ENTRIES,)))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = []
    for k in (8, 512):
        started = time.perf_counter()
        store.search(torch.randn(QUERIES, WIDTH), k)
        extra = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024
        rows.append([k, QUERIES / (time.perf_counter() - started), vectors.nbytes >> 20, extra])
    show(["k", "Words /s", "Store MB", "Search MB"], rows)


if __name__ == "__main__":
    main()
