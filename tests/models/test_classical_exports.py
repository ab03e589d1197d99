"""What scikit-learn, XGBoost and LightGBM export, beside the fitted model itself and beside ONNX Runtime."""

import warnings

import numpy as np
import pytest

from bench.models.classical import exporter, from_booster, numbers, table, target, texts, with_categories
from tests.support.cases import as_bytes, interpret, read_onnx
from tests.support.tiers import NoPlan, Prepared, onnx_answers

pytestmark = pytest.mark.slow

TRAINING_ROWS, ROWS = 400, 200
# The exported graph is not the model, so ONNX Runtime misses the source's answers too.
UNFAITHFUL = ("forest with gaps", "isotonic", "sgd", "weighted neighbours", "lightgbm forest")
GOALS = {
    "binary": lambda y: (y > 0).astype(int),
    "three": lambda y: np.digitize(y, [-1, 1]),
    "named": lambda y: np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])],
    "yes or no": lambda y: np.where(y > 0, "yes", "no"),
    "number": lambda y: y,
    "count": lambda y: np.round(np.exp(y / 3)),
    "pair": lambda y: np.stack([y, y**2], 1),
    "": lambda y: None,
}
DATA = {
    "plain": numbers,
    "double": lambda rows: numbers(rows).astype("f8"),
    "gaps": lambda rows: numbers(rows, gaps=True),
    "categories": with_categories,
    "counts": lambda rows: np.floor(np.abs(numbers(rows)) * 1.2).clip(0, 2),
    "text": texts,
    "table": table,
}


def models():
    """A row is a name, an estimator, a goal and the kind of data."""
    import lightgbm as lgb
    import xgboost as xgb
    from sklearn import (
        calibration,
        cluster,
        compose,
        decomposition,
        discriminant_analysis,
        ensemble,
        impute,
        mixture,
        multiclass,
        naive_bayes,
        neighbors,
        neural_network,
        svm,
        tree,
    )
    from sklearn import feature_selection as selection
    from sklearn import gaussian_process as gp
    from sklearn import linear_model as linear
    from sklearn import preprocessing as pre
    from sklearn.feature_extraction import text
    from sklearn.pipeline import make_pipeline as chain

    few, quiet = {"n_estimators": 12}, {"n_estimators": 12, "n_jobs": 1, "verbose": -1, "min_data_per_group": 5}

    def columns(words):
        numeric = chain(impute.SimpleImputer(strategy="median"), pre.StandardScaler())
        return compose.make_column_transformer((words, ["colour", "city"]), (numeric, ["age", "income", "visits"]))

    ordinal = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    word_gaps = impute.SimpleImputer(missing_values="", strategy="constant", fill_value="none")
    return {
        "tree": (tree.DecisionTreeClassifier(), "yes or no", "plain"),
        "forest": (ensemble.RandomForestClassifier(16), "named", "plain"),
        "binary forest": (ensemble.RandomForestClassifier(16), "binary", "plain"),
        "forest with gaps": (ensemble.RandomForestClassifier(16), "binary", "gaps"),
        "extra trees": (ensemble.ExtraTreesRegressor(**few), "pair", "plain"),
        "boosting": (ensemble.GradientBoostingClassifier(**few), "three", "plain"),
        "binary boosting": (ensemble.GradientBoostingClassifier(**few), "yes or no", "plain"),
        "histogram boosting": (ensemble.HistGradientBoostingClassifier(max_iter=12), "binary", "gaps"),
        "histogram regressor": (ensemble.HistGradientBoostingRegressor(max_iter=12), "number", "gaps"),
        "adaboost": (ensemble.AdaBoostClassifier(n_estimators=5), "named", "plain"),
        "adaboost regressor": (ensemble.AdaBoostRegressor(n_estimators=5), "number", "plain"),
        "bagging": (ensemble.BaggingClassifier(n_estimators=4, max_features=0.5), "three", "plain"),
        "isolation forest": (ensemble.IsolationForest(n_estimators=4), "", "plain"),
        "voting": (
            ensemble.VotingClassifier(
                [("a", linear.LogisticRegression()), ("b", naive_bayes.GaussianNB())],
                voting="soft",
                flatten_transform=False,
            ),
            "named",
            "plain",
        ),
        "stacking": (ensemble.StackingRegressor([("a", linear.Ridge()), ("b", svm.SVR())]), "number", "plain"),
        "calibrated": (calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2), "named", "plain"),
        "isotonic": (
            calibration.CalibratedClassifierCV(naive_bayes.GaussianNB(), method="isotonic", cv=2),
            "binary",
            "plain",
        ),
        "logistic": (chain(pre.MinMaxScaler(), linear.LogisticRegression()), "named", "plain"),
        "logistic of doubles": (linear.LogisticRegression(), "binary", "double"),
        "ridge classifier": (linear.RidgeClassifier(), "yes or no", "plain"),
        "sgd": (linear.SGDClassifier(loss="modified_huber"), "three", "plain"),
        "lasso": (chain(impute.SimpleImputer(), pre.RobustScaler(), linear.Lasso(0.01)), "pair", "gaps"),
        "poisson": (linear.PoissonRegressor(), "count", "plain"),
        "discriminant": (discriminant_analysis.LinearDiscriminantAnalysis(), "three", "plain"),
        "one against the rest": (multiclass.OneVsRestClassifier(linear.LogisticRegression()), "named", "plain"),
        "svc": (svm.SVC(), "three", "plain"),
        "svc with probabilities": (svm.SVC(probability=True), "named", "plain"),
        "binary svc": (svm.NuSVC(kernel="poly", probability=True), "binary", "plain"),
        "svr": (svm.SVR(kernel="sigmoid"), "number", "plain"),
        "one-class svm": (svm.OneClassSVM(), "", "plain"),
        "neighbours": (neighbors.KNeighborsClassifier(), "named", "plain"),
        "weighted neighbours": (neighbors.KNeighborsClassifier(weights="distance"), "named", "plain"),
        "neighbours regressor": (chain(decomposition.PCA(4), neighbors.KNeighborsRegressor()), "number", "plain"),
        "gaussian process": (gp.GaussianProcessRegressor(gp.kernels.RBF(5.0), optimizer=None), "number", "double"),
        "mixture": (mixture.GaussianMixture(3), "", "plain"),
        "k-means": (chain(pre.Normalizer(), cluster.KMeans(4)), "", "plain"),
        "perceptron": (neural_network.MLPClassifier([8], max_iter=20), "yes or no", "plain"),
        "bernoulli": (chain(pre.Binarizer(), naive_bayes.BernoulliNB()), "three", "plain"),
        "bins": (
            chain(selection.SelectKBest(k=5), pre.KBinsDiscretizer(encode="onehot-dense"), linear.Ridge()),
            "count",
            "plain",
        ),
        "polynomial": (
            chain(decomposition.TruncatedSVD(4), pre.PolynomialFeatures(), linear.Ridge()),
            "number",
            "plain",
        ),
        "one-hot numbers": (chain(pre.OneHotEncoder(drop="first"), linear.LogisticRegression()), "binary", "counts"),
        "one-hot table": (
            chain(columns(chain(word_gaps, pre.OneHotEncoder())), linear.LogisticRegression()),
            "named",
            "table",
        ),
        "ordinal table": (chain(columns(ordinal), ensemble.RandomForestClassifier(16)), "yes or no", "table"),
        "tf-idf": (
            chain(text.TfidfVectorizer(ngram_range=(1, 2), min_df=2), linear.LogisticRegression()),
            "named",
            "text",
        ),
        "word counts": (
            chain(text.CountVectorizer(token_pattern=r"\b\w\w+\b", binary=True), naive_bayes.MultinomialNB()),
            "binary",
            "text",
        ),
        "xgboost": (xgb.XGBClassifier(**few, n_jobs=1), "three", "gaps"),
        "binary xgboost": (xgb.XGBClassifier(**few, n_jobs=1), "binary", "gaps"),
        "xgboost regressor": (xgb.XGBRegressor(**few, n_jobs=1, max_depth=10), "number", "gaps"),
        "xgboost counts": (xgb.XGBRegressor(**few, n_jobs=1, objective="count:poisson"), "count", "plain"),
        "xgboost categories": (
            xgb.XGBRegressor(**few, n_jobs=1, enable_categorical=True, feature_types=["c"] * 3 + ["q"] * 27),
            "number",
            "categories",
        ),
        "lightgbm": (lgb.LGBMClassifier(**quiet), "named", "categories"),
        "binary lightgbm": (lgb.LGBMClassifier(**quiet), "binary", "categories"),
        "lightgbm forest": (
            lgb.LGBMRegressor(**quiet, boosting_type="rf", subsample=0.7, subsample_freq=1),
            "number",
            "gaps",
        ),
        "lightgbm counts": (lgb.LGBMRegressor(**quiet, objective="poisson"), "count", "categories"),
    }


def as_frame(data):
    if not isinstance(data, dict):
        return data
    import pandas

    frame = pandas.DataFrame({name: column[:, 0] for name, column in data.items()})
    return frame.astype({"colour": object, "city": object})


def exported(estimator, goal, kind):
    training, y = as_frame(DATA[kind](TRAINING_ROWS)), GOALS[goal](target(DATA["categories"](TRAINING_ROWS)))
    estimator.set_params(**{name: 0 for name in estimator.get_params() if name.endswith("random_state")})
    framework = type(estimator).__module__.partition(".")[0]
    estimator.fit(
        training, y, **{"categorical_feature": [0, 1, 2]} if (framework, kind) == ("lightgbm", "categories") else {}
    )
    if framework != "sklearn":
        return from_booster(estimator)
    options = {id(estimator[0]): {"locale": "C"}} if kind == "text" else None
    if kind == "double" and hasattr(estimator, "classes_"):
        options = {"zipmap": False}  # it takes only float32
    return exporter("skl2onnx").to_onnx(
        estimator, training[:1], options=options, target_opset={"": 18, "ai.onnx.ml": 3}
    )


def assert_close(ours, theirs):
    theirs = as_bytes(theirs)
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs.reshape(ours.shape), rtol=2e-4, atol=2e-5 * np.abs(theirs).max())
    else:
        np.testing.assert_array_equal(ours, theirs.reshape(ours.shape))


def check_export(estimator, goal, kind, folder, *, is_faithful):
    proto, data = exported(estimator, goal, kind), DATA[kind](ROWS)
    feed, model = data if isinstance(data, dict) else {"X": data}, Prepared(proto, folder)
    ours = interpret(read_onnx(proto), feed)
    for spec, got, expected in zip(model.signature.outputs, ours, onnx_answers(proto, feed), strict=True):
        if spec.classes:
            expected = np.array(
                [[{str(key): each[key] for key in each}[name] for name in spec.classes] for each in expected]
            )
        assert got.shape == expected.shape
        assert spec.shape is None or all(size in (-1, real) for size, real in zip(spec.shape, got.shape, strict=True))
        assert_close(got, expected)
    if is_faithful:
        assert_close(ours[0], estimator.predict(as_frame(data)))
    if is_faithful and hasattr(estimator, "predict_proba"):
        assert_close(ours[1], estimator.predict_proba(as_frame(data)))
    try:
        plan = model.plan(feed)
    except NoPlan as reason:
        return str(reason)
    for got, expected in zip(model.run(plan, feed)[0], ours, strict=True):
        assert_close(got, expected)
    return None


def test_a_forest_names_the_leaves_and_paths_that_it_takes():
    from sklearn.ensemble import RandomForestClassifier

    x, options = numbers(ROWS), {"decision_path": True, "decision_leaf": True, "zipmap": False}
    forest = RandomForestClassifier(3, max_depth=4, random_state=0).fit(x, GOALS["three"](target(x)))
    *_, paths, leaves = interpret(read_onnx(exporter("skl2onnx").to_onnx(forest, x[:1], options=options)), {"X": x})
    assert leaves.tolist() == forest.apply(x).tolist()
    assert [list(map(int, b"".join(row).decode())) for row in paths] == forest.decision_path(x)[0].toarray().tolist()


def test_every_export_agrees_with_its_source_and_gets_a_plan(subtests, tmp_path):
    for name, (estimator, goal, kind) in models().items():
        with subtests.test(name), warnings.catch_warnings(action="ignore"):
            (tmp_path / name).mkdir()
            reason = check_export(estimator, goal, kind, tmp_path / name, is_faithful=name not in UNFAITHFUL)
            assert reason is None or kind == "text", reason
