"""A plug-in with no `to_arrays`, which is therefore saved with skops."""

from collections import Counter

import numpy as np


class Smoothing:
    """A second class of the plug-in's, which skops stores by its module's name."""

    def __init__(self, amount):
        self.amount = amount


class Voting:
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.smoothing = Smoothing(1.0)
        self.totals = Counter(y.tolist())
        self.counts = X.T @ np.eye(len(self.classes_))[y]

    def decision_function(self, X):
        shares = self.counts / (self.counts.sum(axis=1, keepdims=True) + self.smoothing.amount)
        return X @ shares**2 + [1e-3 * self.totals[class_id] for class_id in self.classes_]

    def predict(self, X):
        return self.decision_function(X).argmax(axis=1)
