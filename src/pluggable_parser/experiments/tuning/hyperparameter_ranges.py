"""The hyperparameter ranges that Optuna searches, for each built-in classifier."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pluggable_parser.errors import make_missing_extra_error

if TYPE_CHECKING:
    import optuna

# A tuple is a (minimum, maximum) range on a log scale. A list contains categorical values.
_SEARCH_RANGES: dict[str, dict[str, Any]] = {
    "linearsvm": {"C": (0.005, 0.3), "tolerance": (0.1, 1.0)},
    "logistic": {"C": (0.1, 10.0)},
    "polysvm": {"C": (0.001, 0.1)},
    "libsvm": {"C": (0.1, 3.0), "gamma": (0.05, 0.5), "coef0": [0.0, 0.5, 1.0]},
    "tree": {"criterion": ["gini", "entropy"], "min_leaf": (1, 10), "smoothing": (0.5, 30.0)},
    "naivebayes": {"alpha": (0.001, 3.0)},
    "knn": {"k": (1, 11), "voting": ["majority", "inverse-linear", "inverse-distance"]},
    "perceptron": {"epochs": (3, 20)},
    "pointer": {"learning_rate": (0.001, 0.01), "dropout": (0.15, 0.5)},
}
_SEARCH_RANGES |= {"j48": _SEARCH_RANGES["tree"], "timbl": _SEARCH_RANGES["knn"]}
_RANDOM_TRIAL_COUNT = 4


class SettingsSearch:
    """Suggests classifier settings.

    A setting with one value in `user_values` is fixed. One with several values is chosen from them.
    """

    def __init__(self, classifier: object, user_values: Mapping[str, list[Any]], seed: int) -> None:
        try:
            import optuna
        except ImportError:
            raise make_missing_extra_error("tune", "tune") from None
        default_ranges = _SEARCH_RANGES.get(classifier, {}) if isinstance(classifier, str) else {}
        self.space = {
            key: value_range
            for key, value_range in default_ranges.items()
            if key not in user_values
        }
        self.space |= {key: values for key, values in user_values.items() if len(values) > 1}
        self._seed = seed
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def create_study(self) -> optuna.Study:
        """Return a new Optuna study. Each call uses the next seed."""
        import optuna

        self._seed += 1
        sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIAL_COUNT, seed=self._seed)
        return optuna.create_study(direction="maximize", sampler=sampler)

    def suggest_settings(self, trial: optuna.Trial) -> dict[str, Any]:
        """Sample a value for each setting from `trial`. Floats have two significant digits."""
        settings = {}
        for key, value_range in self.space.items():
            if isinstance(value_range, list):
                settings[key] = value_range[
                    trial.suggest_categorical(key, list(range(len(value_range))))
                ]
            elif isinstance(value_range[0], int):
                settings[key] = trial.suggest_int(key, *value_range, log=True)
            else:
                settings[key] = float(f"{trial.suggest_float(key, *value_range, log=True):.2g}")
        return settings
