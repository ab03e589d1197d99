"""Trees, a support vector machine and pipelines, trained here and written by their frameworks' usual exporters."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench.models.sources import Call, Feed, PublicModel, noise, onnx_runtime

FEATURES = 30
COLOURS = np.array(["red", "green", "blue", "black", "white"], object)
CITIES = np.array([f"city {number}" for number in range(40)], object)


def with_matrices(path: Path) -> Call:
    """ONNX Runtime, with a ZipMap's dictionaries as the matrix that graphmill gives. Its classes must be sorted."""
    run = onnx_runtime(path)

    def call(feed: Feed) -> list[np.ndarray]:
        outputs = [
            np.array([[*row.values()] for row in each], "f4") if type(each) is list else each for each in run(feed)
        ]
        return [np.char.encode(each.astype(str)).astype(object) if each.dtype == object else each for each in outputs]

    return call


def numbers(rows: int, *, gaps: bool = False) -> np.ndarray:
    x = noise(rows, FEATURES)
    return np.where(noise(FEATURES, rows).T > 1.6, np.float32("nan"), x) if gaps else x


def with_categories(rows: int) -> np.ndarray:
    x = numbers(rows, gaps=True)
    x[:, :3] = np.floor(np.abs(x[:, :3]) * 8)
    return x


def target(x: np.ndarray) -> np.ndarray:
    """Noisy and far from linear, so that trees grow as they do on real data."""
    x = np.nan_to_num(x)
    return np.sin(2 * x[:, :6]).sum(1) + (x[:, 6:12] * x[:, 12:18]).sum(1) / 2 + x[:, 18] + noise(len(x)) / 2


def table(rows: int) -> Feed:
    random, x = np.random.default_rng(rows), numbers(rows, gaps=True)
    words = {"colour": random.choice(COLOURS, (rows, 1)), "city": random.choice(CITIES, (rows, 1))}
    return words | {name: x[:, [at]] for at, name in enumerate(("age", "income", "visits"))}


def texts(count: int) -> np.ndarray:
    ranks = np.random.default_rng(count).zipf(1.2, (count, 60)) % 20_000
    return np.array([" ".join(f"Word{rank}" for rank in row) for row in ranks], object)


def exporter(name: str) -> Any:
    """skl2onnx or onnxmltools. The first imports two estimators that scikit-learn has dropped, and the second it."""
    from sklearn import linear_model

    for dropped in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
        vars(linear_model).setdefault(dropped, type(dropped, (), {}))
    return importlib.import_module(name)


def from_booster(model: Any) -> Any:
    tools = exporter("onnxmltools")
    convert = tools.convert_xgboost if type(model).__name__.startswith("XGB") else tools.convert_lightgbm
    return convert(model, initial_types=[("X", tools.convert.common.data_types.FloatTensorType([None, FEATURES]))])


def _from_sklearn(model: Any, sample: np.ndarray, path: Path, **options: Any) -> None:
    path.write_bytes(exporter("skl2onnx").to_onnx(model, sample[:1], **options).SerializeToString())


def _write_forest(path: Path) -> None:
    from sklearn.ensemble import RandomForestClassifier

    x = numbers(5000)
    # A power of two, so that a tied vote is a tie in any order of adding.
    forest = RandomForestClassifier(128, random_state=0).fit(x, np.digitize(target(x), [-1, 1]))
    _from_sklearn(forest, x, path, options={"zipmap": False})


def _write_svm(path: Path) -> None:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    x = numbers(2000)
    pipeline = make_pipeline(StandardScaler(), SVC()).fit(x, target(x) > 0)
    _from_sklearn(pipeline, x, path, options={"zipmap": False})


def _write_xgboost(path: Path) -> None:
    from xgboost import XGBClassifier

    x = numbers(10_000, gaps=True)
    model = XGBClassifier(n_estimators=300, max_depth=6, n_jobs=1).fit(x, target(x) > 0)
    path.write_bytes(from_booster(model).SerializeToString())


def _write_lightgbm(path: Path) -> None:
    from lightgbm import LGBMRegressor

    x = with_categories(10_000)
    model = LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1).fit(x, target(x), categorical_feature=[0, 1, 2])
    path.write_bytes(from_booster(model).SerializeToString())


def _write_table_pipeline(path: Path) -> None:
    from pandas import DataFrame
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = DataFrame({name: column[:, 0] for name, column in table(3000).items()}).astype(
        {"colour": object, "city": object}
    )
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["colour", "city"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "income", "visits"]),
    )
    score = (frame.age * frame.income).fillna(0) + (frame.colour == "red") + noise(len(frame))
    pipeline = make_pipeline(columns, GradientBoostingClassifier(random_state=0))
    _from_sklearn(pipeline.fit(frame, np.where(score > 0, "stays", "leaves")), frame, path)


def _write_text_pipeline(path: Path) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    x, words = texts(1000), TfidfVectorizer(ngram_range=(1, 2), min_df=2)
    pipeline = make_pipeline(words, LogisticRegression()).fit(x, [text.count("Word2 ") % 3 for text in x])
    # ONNX Runtime would otherwise need the system's English locale.
    _from_sklearn(pipeline, x, path, options={id(words): {"locale": "C"}, id(pipeline[-1]): {"zipmap": False}})


def _feeds(make: Callable[[int], np.ndarray], most: int = 1000) -> dict[str, Feed]:
    return {"1 row": {"X": make(1)}, f"{most} rows": {"X": make(most)}}


MODELS = (
    PublicModel("random_forest", _write_forest, _feeds(numbers)),
    PublicModel("xgboost", _write_xgboost, _feeds(lambda rows: numbers(rows, gaps=True))),
    PublicModel("lightgbm", _write_lightgbm, _feeds(with_categories)),
    PublicModel("svm", _write_svm, _feeds(numbers)),
    PublicModel(
        "table_pipeline", _write_table_pipeline, {"1 row": table(1), "1000 rows": table(1000)}, peer=with_matrices
    ),
    PublicModel("text_pipeline", _write_text_pipeline, _feeds(texts, 100)),
)
