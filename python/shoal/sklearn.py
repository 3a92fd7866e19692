"""`shoal.fit` as scikit-learn's estimators, for pipelines, searches and cross-validation."""

from __future__ import annotations

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

if importlib.util.find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "shoal.sklearn needs scikit-learn, which this Python lacks; pip install scikit-learn",
        name="sklearn",
    )

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from shoal._arguments import checked
from shoal._arrays import numbers
from shoal._errors import InvalidError
from shoal._fit import fit
from shoal._inference import Spec, merged
from shoal._json import plain
from shoal._saved import SavedModel
from shoal._scratch import Scratch

__all__ = ["ShoalClassifier", "ShoalRegressor"]

_LABEL, _WEIGHT = "__label__", "__weight__"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: SavedModel

    def __init__(
        self,
        model_type: str | None = None,
        *,
        embedding_dim: int | None = None,
        hidden: Sequence[int] | None = None,
        dropout: float | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        overrides: Mapping[str, Any] | None = None,
        progress: bool = False,
    ) -> None:
        """What is None is inferred. `overrides` has any other fields of the manifest's `spec`."""
        self.model_type = model_type
        self.embedding_dim = embedding_dim
        self.hidden = hidden
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.random_state = random_state
        self.overrides = overrides
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.categorical = inputs.string = inputs.sparse = True
        return tags

    def _fit(self, X: Any, labels: NDArray[Any], sample_weight: Any, model: Spec) -> Self:
        spec = merged(_spec_of(**self.get_params(deep=False)), {"model": model})
        X = self._validated(X, reset=True)
        weights = None if sample_weight is None else _weights(sample_weight)
        for name, values in (("y", labels), ("sample_weight", weights)):
            if values is not None and len(values) != X.shape[0]:
                raise InvalidError(f"{name} has {len(values)} values for {X.shape[0]} samples")
        if len(labels) < 2:
            raise InvalidError("X has 1 sample, which is too few to learn from")
        if sparse.issparse(X):
            with Scratch() as folder:
                path = _write_libsvm(folder, X, labels, weights)
                self.model_ = fit(path, progress=self.progress, **spec)
            return self
        table = {**self._columns(X), _LABEL: labels}
        if weights is not None:
            table[_WEIGHT] = weights
            spec = merged(spec, {"data": {"weightColumn": _WEIGHT}})
        self.model_ = fit(table, _LABEL, progress=self.progress, **spec)
        return self

    def _predict(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        X = self._validated(X, reset=False)
        if self.model_.spec["data"].get("features"):
            columns = self._columns(X.toarray() if sparse.issparse(X) else X)
            return self.model_.predict(columns).astype(np.float64)
        X = sparse.csr_array(check_array(X, accept_sparse="csr"))
        with Scratch() as folder:
            path = _write_libsvm(folder, X, np.zeros(X.shape[0]), None)
            return self.model_.predict(path).astype(np.float64)

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """A data frame keeps its columns' types, which an array of objects would lose."""
        if sparse.issparse(X):
            X = check_array(X, accept_sparse="csr")
        elif not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite="allow-nan")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _columns(self, X: Any) -> dict[str, Any]:
        """They go by position, as everywhere in scikit-learn."""
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        if isinstance(X, np.ndarray):
            columns = list(X.T)
        elif hasattr(X, "iloc"):
            columns = [column for _, column in X.items()]
        elif hasattr(X, "to_arrow"):
            columns = X.to_arrow().columns
        else:
            columns = X.columns
        return dict(zip(names, columns, strict=True))


class ShoalClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`X` is a data frame, an array or a sparse matrix. `model_` is the fitted `SavedModel`."""

    classes_: NDArray[Any]

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        labels = _labels(y, dtype=None)
        check_classification_targets(labels)
        # Shoal gets each class's position, since it would spell some values alike or miss them.
        classes, positions = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InvalidError("y has only one class, so there is nothing to learn")
        names = [str(position) for position in range(len(classes))]
        model = {"task": "binary"} if len(names) == 2 else {"task": "multiclass", "classes": names}
        self._fit(X, positions, sample_weight, model)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[samples, classes], in the order of `classes_`."""
        chances = self._predict(X)
        if chances.ndim == 1:
            return np.column_stack([1 - chances, chances])
        # They were rounded to float32, and scikit-learn's log loss checks their sum.
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class ShoalRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`X` is a data frame, an array or a sparse matrix. `model_` is the fitted `SavedModel`."""

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(X, _labels(y, np.float64), sample_weight, {"task": "regression"})

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self._predict(X)


@checked
def _spec_of(
    model_type: str | None,
    embedding_dim: int | None,
    hidden: Sequence[int] | None,
    dropout: float | None,
    learning_rate: float | None,
    batch_size: int | None,
    epochs: int | None,
    random_state: int | np.random.RandomState | None,
    overrides: Mapping[str, Any] | None,
    progress: bool,
) -> Spec:
    """scikit-learn wants parameters checked when they are used, and not in the constructor."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    model = {
        "type": model_type,
        "embeddingDim": embedding_dim,
        "hidden": hidden,
        "dropout": dropout,
    }
    training: Spec = {"batchSize": batch_size, "epochs": epochs, "seed": random_state}
    if learning_rate is not None:
        training["optimizer"] = {"learningRate": learning_rate}
    chosen = {
        section: {field: value for field, value in fields.items() if value is not None}
        for section, fields in (("model", model), ("training", training))
    }
    return merged(plain("overrides", overrides or {}), chosen)


def _labels(y: ArrayLike | None, dtype: type | None) -> NDArray[Any]:
    if y is None:
        raise InvalidError("fit requires y to be passed, but the target y is None")
    labels = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    return np.asarray(column_or_1d(labels, warn=True))


def _weights(sample_weight: ArrayLike) -> NDArray[np.float64]:
    weights = numbers("sample_weight", sample_weight).astype(np.float64)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InvalidError("sample_weight must have a number for each sample, and none below 0")
    if not weights.any():
        raise InvalidError("sample_weight must have a weight that is not zero")
    return weights


def _write_libsvm(folder: Path, X: Any, labels: NDArray[Any], weights: NDArray[Any] | None) -> Path:
    """scikit-learn's own writer has no place for weights."""
    X = X.astype(np.float64)  # It is a copy.
    X.sum_duplicates()
    X.eliminate_zeros()
    path = folder / "table.libsvm"
    with path.open("w") as file:
        for row, label in enumerate(labels):
            own = slice(X.indptr[row], X.indptr[row + 1])
            pairs = map("{}:{}".format, X.indices[own].tolist(), X.data[own].tolist())
            print(label if weights is None else f"{label}:{weights[row]}", *pairs, file=file)
    return path
