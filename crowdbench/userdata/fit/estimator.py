"""A scikit-learn classifier that learns from crowd labels."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from crowdbench.core.crowds.annotations import Floats, Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.engine.config.grid import Grid
from crowdbench.engine.saved_model.storage import load_model, model_bytes
from crowdbench.engine.saved_model.trained import TrainedModel
from crowdbench.engine.training.devices import available_devices, check_device
from crowdbench.engine.training.randomness import own_randomness
from crowdbench.userdata.fit import pickles
from crowdbench.userdata.fit.arrays import as_votes, could_be_recoded, from_arrays
from crowdbench.userdata.fit.assessment import assess
from crowdbench.userdata.fit.auto import fit_auto
from crowdbench.userdata.fit.corrected import corrected_labels
from crowdbench.userdata.fit.examples import Examples
from crowdbench.userdata.fit.fitting import PreparedFit, fit_model, set_up
from crowdbench.userdata.fit.folds import FEWEST_ITEMS, FOLDS, PLENTY, predict_folds
from crowdbench.userdata.fit.new_inputs import InputRequest, read_new_inputs
from crowdbench.userdata.fit.recipe import Recipe, choose_recipes, is_auto
from crowdbench.userdata.fit.scores import answers_of
from crowdbench.userdata.item_files.dataset import FileDataset
from crowdbench.userdata.item_files.row_ids import RowIds
from crowdbench.userdata.tables.cells import cell_text
from crowdbench.userdata.tables.options import TableOptions, as_list
from crowdbench.userdata.tables.values import match_classes

MODEL = "a model"
log = logging.getLogger(__name__)


class CrowdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains one method on every labelled item, after scoring and calibrating it on held-out labels.

    Args:
        method: a registered name, `path.py:Class` or a class. Unset, the grid's only method, or the default.
            `auto` leaves the default for one of the leaderboard's best if cross-validation clearly favours it.
        folds: of the cross-validation that scores and calibrates the model; 3 if unset, and 0 for none.
        balanced: answer for the best mean recall over the classes, and not for the best accuracy. It changes
            no probability, and can be set after the fit.
        time_limit: the seconds that `auto` may train for. It leaves out the methods that would not fit.
        epochs, backbone: short for the settings `train.epochs` and `train.backbone`.
        settings: by dotted name, as `--set` takes them.
        grid: a `Grid` or its file, such as `tune` writes. The other arguments override it.
        preset: `cpu`, `paper` or a suite's name; unset, the grid's, or else the standard suite's.
        text_columns, category_columns: such columns of a DataFrame `X`, where their values do not show it.
        missing_label: what stands for no label in `y`, besides NaN, None and empty text.
        device: such as `cpu` or `cuda:1`; unset, a GPU if there is one.
        random_state: the seed, which leaves the global generators as they were. None, or a `RandomState`,
            draws one for each fit.

    Attributes:
        classes_: the sorted classes, in the order of `predict_proba`'s columns. Those from files are text.
        method_: the name of the method that was trained.
        temperature_: what calibration divides the log-probabilities by; 1 without it.
        n_features_in_, feature_names_in_: as in scikit-learn, where the inputs have them.

    A pickle keeps these further attributes, and a saved model does not:
        corrected_labels_: `item`, `label` and `confidence` of each training item, from the model and the votes.
        scores_: the out-of-fold scores, or None. It has a row for each kind of label, and the columns `count`,
            `score`, `commonest_class`, `mean_recall`, `precision_CLASS` and `recall_CLASS`.
        remarks_: sentences on how to read the scores.
        candidates_, reason_: each method's `agreement` and `outcome`, and why `auto` chose as it did; None
            for any other method.
    """

    _is_clone = _may_be_recoded = False
    candidates_: pd.DataFrame | None
    reason_: str | None

    def __init__(
        self,
        method: str | type | None = None,
        *,
        folds: int | None = None,
        balanced: bool = False,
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
        self.balanced = balanced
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

    def fit(self, X: Any, y: Any = None, *, crowd: Any = None, truth: Any = None, audit: Any = None) -> Self:
        """Train on a `FileDataset`, or on inputs `X` and crowd labels `y`.

        `X` is (items, features), a DataFrame that may also hold categories and texts, a list of texts, or
        uint8 images (items, channels, height, width). `y` is (items, annotators), or a DataFrame with the
        columns `annotator`, `label`, and either `item` (values of the index of `X`) or `row` (places in `X`).
        `crowd` takes the place of `y`, which is then ignored. It is for those of scikit-learn's tools that
        read `y` as one label an item.

        `truth` and `audit` have a true label or a gap for each row of `X`. Those of `audit` are a random sample.
        """
        self._check_numbers()
        examples = self._examples(X, y if crowd is None else crowd, truth, audit)
        recipes = choose_recipes(examples, self.method, self.grid, self.preset, self._settings())
        seed = self._seed()
        # Held throughout, so that waiting for another thread's fit does not count against the time limit.
        with own_randomness():
            fit = set_up(examples, recipes, seed, self._device())
            auto = is_auto(self.method)
            choice = fit_auto(recipes, fit, self.folds or FOLDS, self.time_limit) if auto else None
            held_out = choice.predicted if choice else self._held_out(recipes[0], fit)
            model = choice.model if choice else fit_model(recipes[0], fit)
        predicted, self.scores_, self.remarks_ = assess(model, held_out, fit, balanced=self.balanced)
        self._adopt(model)
        self._may_be_recoded = self._is_clone and crowd is None and could_be_recoded(y)
        self.candidates_, self.reason_ = (choice.candidates, choice.reason) if choice else (None, None)
        known = examples.gold, examples.audited
        self._correct = partial(
            corrected_labels, examples.item_ids, examples.classes, fit.votes, predicted, *known, seed
        )
        self.__dict__.pop("corrected_labels_", None)
        return self

    @cached_property
    def corrected_labels_(self) -> pd.DataFrame:
        """Computed on first use, so that only those who want them wait."""
        if "_correct" not in vars(self):
            raise AttributeError("corrected_labels_ exists after fit, and is not kept in a saved model.")
        return self._correct()

    def predict_proba(self, X: Any) -> Floats:
        """(items, classes) for an array, a DataFrame (columns go by name), texts, or paths as for `--inputs`."""
        if self._may_be_recoded:
            raise InputError(
                "cross_val_predict recodes a matrix y as if each annotator were another target, and a clone cannot "
                "tell that from an array of class numbers without gaps. Pass the labels as crowd, as in "
                "cross_val_predict(model, X, params={'crowd': y}, method='predict_proba') or search.fit(X, y, crowd=y)."
            )
        return self._predict(X, InputRequest())[1]

    def predict(self, X: Any) -> NDArray[Any]:
        """(items,) the likeliest classes, or under `balanced` the likeliest after dividing by the class prior."""
        answers = self._answers(self._predict(X, InputRequest())[1])
        labels: NDArray[Any] = self.classes_[answers]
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
        answers = self._answers(predicted)
        confidence = predicted[np.arange(len(answers)), answers]
        table = pd.DataFrame({"item": list(ids), "label": self.classes_[answers], "confidence": confidence})
        if not probabilities:
            return table
        return table.join(pd.DataFrame(predicted, columns=[f"p_{name}" for name in self.classes_]))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The proportion of `y`'s labels that equal the prediction: accuracy, or agreement with a crowd."""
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
        """Write the model as one safetensors file. Without `force`, only an unedited model is replaced."""
        check_is_fitted(self)
        self._model.update(balanced=bool(self.balanced))
        with Output("save", Path(path), MODEL, force=force).write() as file:
            file.write(model_bytes(self._model))

    @classmethod
    def load(cls, path: str | Path, *, method: str | type | None = None, device: str | None = None) -> Self:
        """Read a saved model. One that was trained with `path.py:Class` needs that as `method` again."""
        model = load_model(Path(path).expanduser(), method, cls(device=device)._device())
        about = model.description
        loaded = cls(
            model.reference,
            balanced=about.balanced,
            settings=about.changed,
            preset=about.preset,
            device=device,
            random_state=about.seed,
        )
        if -1 in about.classes or "-1" in about.classes:
            loaded.missing_label = None
        loaded._adopt(model)
        return loaded

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        clone._is_clone = True
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if state.pop("_correct", None):
            state["corrected_labels_"] = self.corrected_labels_
        return pickles.to_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arguments that a pickle lacks, since they came later, get their defaults."""
        self.__dict__.update(vars(CrowdClassifier()) | pickles.from_state(state))
        if hasattr(self, "_model"):
            self._adopt(self._model)

    def _check_numbers(self) -> None:
        least = (0,) * (not is_auto(self.method))
        if self.folds not in (None, *least) and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise InputError(
                f"folds must be a whole number from 2, or 0 unless the method is auto, not {self.folds!r}."
            )
        if self.time_limit is None:
            return
        if not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise InputError(f"The time limit must be a number of seconds above 0, not {self.time_limit!r}.")
        if not is_auto(self.method):
            log.warning("The time limit has no effect: it applies to the method auto alone.")

    def _examples(self, X: Any, y: Any, truth: Any, audit: Any) -> Examples:
        if not isinstance(X, FileDataset):
            return from_arrays(
                X, y, self.missing_label, self.text_columns, self.category_columns, truth, audit
            )
        if any(labels is not None for labels in (y, truth, audit)):
            raise InputError("A FileDataset holds its labels, so fit takes no y, truth or audit with it.")
        if self.text_columns or self.category_columns:
            raise InputError("Give text_columns and category_columns to the FileDataset.")
        return Examples.from_files(X, with_truth=True)

    def _settings(self) -> dict[str, Any]:
        short = {"train.epochs": self.epochs, "train.backbone": self.backbone}
        given = {key: value for key, value in short.items() if value is not None} | dict(self.settings or {})
        # Searches hand over NumPy's numbers.
        return {key: value.item() if isinstance(value, np.generic) else value for key, value in given.items()}

    def _held_out(self, recipe: Recipe, fit: PreparedFit) -> Floats | None:
        if self.folds is not None:
            return predict_folds(recipe, fit, self.folds) if self.folds else None
        if len(fit.run().split.train_items) < FEWEST_ITEMS:
            log.info(f"With fewer than {FEWEST_ITEMS} items, the model is neither scored nor calibrated.")
            return None
        # True labels are scarce, so each of them should be scored.
        return predict_folds(recipe, fit, FOLDS, enough=PLENTY if fit.examples.gold is None else None)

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
        predicted = np.concatenate([self._model.predict(raw, self._device()) for raw in pieces])
        return ids, predicted[:, self._order]

    def _answers(self, predicted: Floats) -> Ints:
        return answers_of(predicted, self._model.class_prior[self._order] if self.balanced else None)


CrowdClassifier.__module__ = "crowdbench"  # Pickles name the public class, wherever this file may move.
