"""The classifier protocol, the built-in learners, and their serialisation.

This package is independent of parsing: it maps feature ids to class scores.
"""

from collections.abc import Callable

from pluggable_parser.core.registry import Registry

CLASSIFIERS = Registry(
    "classifier",
    group="pluggable_parser.classifiers",
    built_in={
        "linearsvm": f"{__name__}.learners.linearsvm:LinearSVM",
        "libsvm": f"{__name__}.learners.libsvm:LibSVM",
        "polysvm": f"{__name__}.learners.polysvm:PolySVM",
        "logistic": f"{__name__}.learners.logistic:Logistic",
        "tree": f"{__name__}.learners.tree:DecisionTree",
        "j48": f"{__name__}.learners.tree:DecisionTree",
        "naivebayes": f"{__name__}.learners.naivebayes:NaiveBayes",
        "knn": f"{__name__}.learners.knn:NearestNeighbours",
        "timbl": f"{__name__}.learners.knn:NearestNeighbours",
        "split": f"{__name__}.learners.split:Split",
    },
    internal={"kernel-machine": f"{__name__}.learners.libsvm:KernelMachine"},
)


def register_classifier[Class: type](name: str) -> Callable[[Class], Class]:
    """Return a class decorator that registers a classifier in the current process.

    A registered classifier can be selected by name, and its models load without `trusted`. The
    class needs `fit(X, y)` and `predict(X)`; `check_classifier` tests it.

    Args:
        name: The name to pass as `classifier`.

    Returns:
        A decorator that registers a class and returns it unchanged.

    Raises:
        UserError: If `name` is empty or contains a colon.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> @pp.register_classifier("first-class")
        ... class FirstClass:
        ...     '''Always predicts class 0.'''
        ...
        ...     def fit(self, X, y):
        ...         pass
        ...
        ...     def predict(self, X):
        ...         return [0] * X.shape[0]
        >>> pp.train(sample.TRAIN, classifier="first-class", sentences=30).info["classifier"]
        'first-class'
    """
    return CLASSIFIERS.register(name)
