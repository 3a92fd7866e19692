"""The estimators among scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shoal
from shoal.sklearn import ShoalClassifier, ShoalRegressor


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"city": rng.choice(list("abc"), 150), "size": rng.normal(size=150)})


def test_a_search_tunes_a_pipeline_in_other_processes(X):
    encoder = make_column_transformer((OneHotEncoder(), ["city"]), sparse_threshold=1)
    pipeline = make_pipeline(encoder, ShoalClassifier("linear", epochs=1))
    rates = {"shoalclassifier__learning_rate": np.array([1e-9, 1])}
    halves = [(np.arange(75), np.arange(75, 150))]
    y = np.where(X["city"] == "a", 7, -7)
    search = GridSearchCV(pipeline, rates, cv=halves, n_jobs=2, error_score="raise").fit(X, y)
    assert search.cv_results_["mean_test_score"][0] < search.best_score_ == 1
    assert (search.predict(X) == y).all()


def test_classes_are_the_users_own_values(X):
    y = X["city"].map({"a": "NA", "b": "1.0", "c": "1"})  # Shoal would miss one, and merge two.
    classifier = ShoalClassifier("linear", epochs=2).fit(X, y)
    assert classifier.classes_.tolist() == ["1", "1.0", "NA"]
    assert (classifier.predict(X) == y).all()
    chances = classifier.predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-12)
    assert (pickle.loads(pickle.dumps(classifier)).predict_proba(X) == chances).all()
    with pytest.raises(ValueError, match="feature names should match"):
        classifier.predict(X[["size", "city"]])


def test_a_regression_on_an_array_goes_by_the_weights(X):
    sizes = X[["size"]].to_numpy()
    counts = np.arange(150) % 2
    y = np.where(counts, 2 * X["size"], 50)
    regressor = ShoalRegressor("linear", epochs=4, learning_rate=1).fit(sizes, y, counts)
    np.testing.assert_allclose(regressor.predict([[-1], [1]]), [-2, 2], atol=0.5)


def test_wrong_arguments_are_named(X):
    y = X["city"]
    with pytest.raises(NotFittedError):
        ShoalRegressor().predict(X)
    for estimator, arguments, message in [
        (ShoalClassifier(epochs="few"), (X, y), "epochs must be a whole number"),
        (ShoalClassifier(), (X, y[:9]), "y has 9 values for 150 samples"),
        (ShoalClassifier(), (X, y, -np.ones(150)), "sample_weight must have a number"),
        (ShoalClassifier(), (X, np.ones(150)), "y has only one class"),
    ]:
        with pytest.raises(shoal.InvalidError, match=message):
            estimator.fit(*arguments)
