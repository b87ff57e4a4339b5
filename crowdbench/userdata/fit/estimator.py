"""A scikit-learn classifier that learns from crowd labels."""

import logging
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from crowdbench.core.crowds.annotations import Floats
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.saved_model.storage import load_model, model_bytes
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.engine.training.devices import available_devices, check_device
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.userdata.fit import pickles
from crowdbench.userdata.fit.arrays import as_votes, from_arrays
from crowdbench.userdata.fit.auto import FOLDS, fit_auto, is_auto, short_list
from crowdbench.userdata.fit.calibration import calibrate
from crowdbench.userdata.fit.corrected import corrected_labels
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.fitting import fit_model, set_up
from crowdbench.userdata.fit.folds import predict_folds
from crowdbench.userdata.fit.new_inputs import InputRequest, read_new_inputs
from crowdbench.userdata.fit.recipe import choose_recipe
from crowdbench.userdata.fit.recoding import refuse_recoded
from crowdbench.userdata.fit.scores import score_table
from crowdbench.userdata.item_files.dataset import FileDataset
from crowdbench.userdata.item_files.row_ids import RowIds
from crowdbench.userdata.tables.cells import cell_text
from crowdbench.userdata.tables.options import TableOptions, as_list
from crowdbench.userdata.tables.values import match_classes

MODEL = "a model"
log = logging.getLogger(__name__)


class CrowdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains one method on every labelled item, and predicts with its last epoch.

    Args:
        method: a registered name, `path.py:Class` or a class. Unset, the grid's only method, or `major-vote`.
            `auto` chooses among the leaderboard's best by cross-validation.
        folds: cross-validate over this many folds first, to score the model and calibrate its confidence.
            Unset, only `auto` does, over 3.
        time_limit: the seconds that `auto` may train for. It leaves out the methods that would not fit.
        epochs, backbone: short for the settings `train.epochs` and `train.backbone`.
        settings: by dotted name, as `--set` takes them.
        grid: a `Grid` or its file, such as `tune` writes. The other arguments override it.
        preset: `cpu`, `paper` or a suite's name; unset, the grid's, or `paper` on a CUDA GPU. `auto` takes
            the suite's unless it has a grid.
        text_columns, category_columns: such columns of a DataFrame `X`, where their values do not show it.
        missing_label: what stands for no label in `y`, besides NaN, None and empty text.
        device: such as `cpu` or `cuda:1`; unset, a GPU if there is one.
        random_state: the seed, which leaves the global generators as they were. None, or a `RandomState`,
            draws one for each fit.

    Attributes:
        classes_: the sorted classes, in the order of `predict_proba`'s columns. Those from files are text.
        corrected_labels_: `item`, `label` and `confidence` of each training item, from the model and the
            votes together. It is not saved.
        method_: the name of the method that was trained.
        temperature_: what calibration divides the log-probabilities by; 1 without it.
        scores_: the out-of-fold scores, or None. It has a row for the crowd labels, their majority votes and any
            true labels, and the columns `count`, `score`, `commonest_class` and `recall_CLASS`. It is not saved.
        candidates_, reason_: each method's `agreement` and `outcome`, and why `auto` chose as it did; None
            for any other method. They are not saved.
        n_features_in_, feature_names_in_: as in scikit-learn, where the inputs have them.
    """

    def __init__(
        self,
        method: str | type | None = None,
        *,
        folds: int | None = None,
        time_limit: float | None = None,
        epochs: int | None = None,
        backbone: str | None = None,
        settings: Mapping[str, Any] | None = None,
        grid: Grid | str | Path | None = None,
        preset: str | None = None,
        text_columns: Sequence[str] | None = None,
        category_columns: Sequence[str] | None = None,
        missing_label: int | str | None = -1,
        device: str | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.folds = folds
        self.time_limit = time_limit
        self.epochs = epochs
        self.backbone = backbone
        self.settings = settings
        self.grid = grid
        self.preset = preset
        self.text_columns = text_columns
        self.category_columns = category_columns
        self.missing_label = missing_label
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, crowd: Any = None) -> Self:
        """Train on a `FileDataset`, or on inputs `X` and crowd labels `y`.

        `X` is (items, features), a DataFrame that may also hold categories and texts, a list of texts, or
        uint8 images (items, channels, height, width). `y` is (items, annotators), or a DataFrame with the
        columns `annotator`, `label`, and either `item` (values of the index of `X`) or `row` (places in `X`).
        `crowd` takes the place of `y`, which is then ignored. It is for those of scikit-learn's tools that
        read `y` as one label an item.
        """
        self._check_numbers()
        refuse_recoded(y if crowd is None else None)
        y = y if crowd is None else crowd
        if isinstance(X, FileDataset) and y is not None:
            raise InputError("A FileDataset holds its labels, so fit takes no y with it.")
        if isinstance(X, FileDataset) and (self.text_columns or self.category_columns):
            raise InputError("Give text_columns and category_columns to the FileDataset.")
        examples = (
            Examples.from_files(X)
            if isinstance(X, FileDataset)
            else from_arrays(X, y, self.missing_label, self.text_columns, self.category_columns)
        )
        short = {"train.epochs": self.epochs, "train.backbone": self.backbone}
        settings = {key: value for key, value in short.items() if value is not None} | dict(
            self.settings or {}
        )
        # Searches hand over NumPy's numbers.
        settings = {key: v.item() if isinstance(v, np.generic) else v for key, v in settings.items()}
        seed, device = self._seed(), self._device()
        if auto := is_auto(self.method):
            recipes = short_list(examples, self.grid, self.preset, settings, device)
        else:
            recipes = [choose_recipe(examples, self.method, self.grid, self.preset, settings, device)]
        # Held throughout, so that waiting for another thread's fit does not count against the time limit.
        with own_randomness():
            bench = set_up(examples, recipes, seed, device)
            choice = fit_auto(recipes, bench, self.folds or FOLDS, self.time_limit) if auto else None
            if choice:
                model, held_out = choice.model, choice.predicted
            else:
                held_out = predict_folds(recipes[0], bench, self.folds) if self.folds else None
                model = fit_model(recipes[0], bench)
        votes, gold, classes = bench.crowd(recipes[0]), examples.gold, examples.classes
        if held_out is not None:
            calibrate(model, held_out, votes, gold)
        self._adopt(model)
        self.scores_ = None if held_out is None else score_table(held_out, votes, gold, classes)
        self.candidates_: pd.DataFrame | None = choice.candidates if choice else None
        self.reason_: str | None = choice.reason if choice else None
        seen = model.predict_prepared(bench.data.train_inputs, device)
        self.corrected_labels_ = corrected_labels(examples.item_ids, classes, votes, seen, gold)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(items, classes) for an array, a DataFrame (columns go by name), texts, or paths as for `--inputs`."""
        return self._predict(X, InputRequest())[1]

    def predict(self, X: Any) -> NDArray[Any]:
        """(items,) the likeliest classes."""
        places = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[places]
        return labels

    def predict_table(
        self,
        X: Any,
        *,
        probabilities: bool = False,
        row_ids: RowIds | None = None,
        id_column: str | None = None,
        text_columns: Sequence[str] | None = None,
        by_position: bool = False,
        allow_blank: bool = False,
        **reading: Unpack[TableOptions],
    ) -> pd.DataFrame:
        """The columns `item`, `label` and `confidence`, and on request `p_CLASS` for each class.

        Args:
            row_ids, id_column: as for `FileDataset`.
            text_columns: the texts' columns, if they are called otherwise than in training.
            by_position: take the columns of a file without a header to be in the order of the training data's.
            allow_blank: predict although a feature is absent, or blank for every item.
            reading: `sheet`, `encoding`, `separator` and `header_row`.
        """
        how = InputRequest(row_ids, id_column, as_list(text_columns), by_position, allow_blank, reading)
        ids, predicted = self._predict(X, how)
        table = self._table(ids, predicted)
        if not probabilities:
            return table
        return table.join(pd.DataFrame(predicted, columns=[f"p_{name}" for name in self.classes_]))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of `y`'s labels that equal the prediction: accuracy, or agreement with a crowd."""
        predicted = self.predict(X)
        votes = as_votes(X, y, len(predicted), self.missing_label)
        codes, given = pd.factorize(votes["label"])
        # By spelling, since a model from files has the class "3" where an array has 3.
        names = [cell_text(name) for name in self.classes_]
        classes = match_classes(map(cell_text, given), names)[0][codes]
        rows = votes["row"].to_numpy()
        right = classes == np.searchsorted(self.classes_, predicted)[rows]
        return float(
            np.average(right, weights=None if sample_weight is None else np.asarray(sample_weight)[rows])
        )

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the model as one safetensors file. Without `force`, only an earlier model is replaced."""
        check_is_fitted(self)
        with Output("save", Path(path), MODEL, force=force).write() as file:
            file.write(model_bytes(self._model))

    @classmethod
    def load(cls, path: str | Path, *, method: str | type | None = None, device: str | None = None) -> Self:
        """Read a saved model. One that was trained with `path.py:Class` needs that as `method` again."""
        model = load_model(Path(path).expanduser(), method, cls(device=device)._device())
        about = model.description
        loaded = cls(
            model.reference,
            settings=about.changed,
            preset=about.preset,
            device=device,
            random_state=about.seed,
        )
        if -1 in about.classes or "-1" in about.classes:
            loaded.missing_label = None
        loaded._adopt(model)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return pickles.to_state(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arguments that a pickle lacks, since they came later, get their defaults."""
        vars(self).update(vars(CrowdClassifier()) | pickles.from_state(state))
        if hasattr(self, "_model"):
            self._adopt(self._model)

    def _check_numbers(self) -> None:
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise InputError(f"folds must be a whole number from 2, not {self.folds!r}.")
        if self.time_limit is None:
            return
        if not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise InputError(f"The time limit must be a number of seconds above 0, not {self.time_limit!r}.")
        if not is_auto(self.method):
            log.warning("The time limit has no effect: it applies to the method auto alone.")

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        if not isinstance(self.random_state, Integral):
            raise InputError(
                f"random_state must be a whole number, a RandomState or None, not {self.random_state!r}."
            )
        return int(self.random_state)

    def _device(self) -> str:
        return available_devices()[0] if self.device is None else check_device(str(self.device))

    def _adopt(self, model: TrainedModel) -> None:
        self._model, columns = model, model.description.columns
        self.method_, self.temperature_ = model.description.method, model.description.temperature
        # scikit-learn's metrics take the columns of probabilities to be in NumPy's order of the classes.
        self.classes_, self._order = np.unique(np.array(model.description.classes), return_index=True)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        if columns is not None:
            self.n_features_in_ = len(columns.names)
            if columns.width is None:
                self.feature_names_in_ = np.array(columns.names, dtype=object)

    def _predict(self, X: Any, how: InputRequest) -> tuple[Any, Floats]:
        check_is_fitted(self)
        ids, pieces = read_new_inputs(X, self._model.description, how)
        return ids, np.concatenate([self._model.predict(raw, self._device()) for raw in pieces])[
            :, self._order
        ]

    def _table(self, ids: Any, beliefs: Floats) -> pd.DataFrame:
        labels = self.classes_[beliefs.argmax(axis=1)]
        return pd.DataFrame({"item": list(ids), "label": labels, "confidence": beliefs.max(axis=1)})


CrowdClassifier.__module__ = "crowdbench"  # Pickles name the public class, wherever this file may move.
