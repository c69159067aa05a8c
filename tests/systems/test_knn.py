import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestNeighbors

from systems.knn import store as storing
from systems.knn.store import Store


@pytest.mark.parametrize("k", [1, 8, 50, 512])
def test_search_and_mix_equal_brute_force_across_blocks(k, monkeypatch):
    monkeypatch.setattr(storing, "ENTRY_BLOCK", 32)
    monkeypatch.setattr(storing, "QUERY_BLOCK", 7)
    torch.manual_seed(0)
    entries, queries, classes = torch.randn(200, 16), torch.randn(20, 16), torch.randint(5, (200,))
    store = Store(torch.nn.functional.normalize(entries), classes)
    distances, nearest = NearestNeighbors(metric="cosine").fit(entries).kneighbors(queries, min(k, 200))
    assert store.search(queries, k)[1].tolist() == nearest.tolist()
    votes = np.array([np.bincount(classes[row], np.exp(1 - d), 5) for d, row in zip(distances, nearest, strict=True)])
    chances = torch.rand(20, 5).softmax(1)
    expected = 0.3 * chances.numpy() + 0.7 * votes / votes.sum(1, keepdims=True)
    np.testing.assert_allclose(store.mixer(k, 0.3)(queries, chances), expected, atol=1e-5)


def test_the_run_keeps_the_choice_and_predict_uses_it(project, harness, file, nested):
    file("train.txt", "\n".join([nested.read_text("utf-8")] * 6))
    harness("train --system joint --train train.txt --epochs 1 --set learning_rate=1e-6 --set head_learning_rate=1e-6")
    harness("knn --system joint")
    choice = json.loads(Path("runs/joint/manifest.json").read_text())["knn"]
    assert choice["dev_f1"] > choice["dev_f1_without"]
    for flag, key in (("", "dev_f1"), ("--no-knn", "dev_f1_without")):
        harness(f"predict dev --system joint {flag}")
        assert json.loads(harness("score joint.dev dev --format json").stdout)["overall"]["f1"] == choice[key]
    harness("train --system joint --epochs 1 --force")
    assert not Path("runs/joint/knn.safetensors").exists()
    harness("train --system crf --epochs 1")
    assert "needs a `flat` or `joint`" in harness("knn --run crf", 1).stderr
