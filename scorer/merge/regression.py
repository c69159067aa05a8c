"""Ridge logistic regression."""

import numpy as np


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, penalties: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Fit by Newton's method, with a ridge penalty for each weight.

    `features` is (examples, weights). `labels` is (examples,), and a label may be any share from 0 to 1.
    """

    def loss(weights: np.ndarray) -> float:
        odds = features @ weights
        return (np.logaddexp(0, odds) - labels * odds).sum() + penalties @ weights**2 / 2

    weights = np.zeros(features.shape[1]) if start is None else start
    for _ in range(50):
        chances = sigmoid(features @ weights)
        scaled = features * np.sqrt(chances * (1 - chances))[:, None]
        step = np.linalg.solve(
            scaled.T @ scaled + np.diag(penalties), features.T @ (chances - labels) + penalties * weights
        )
        if np.abs(step).max() < 1e-6:
            return weights - step
        before = loss(weights)
        # From another fit's weights, a full step can overshoot.
        while loss(weights - step) > before and np.abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
    return weights


def sigmoid(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2)) / 2
