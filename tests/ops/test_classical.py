"""The ops of `ai.onnx.ml` other than trees."""

import dataclasses

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.numpy_helper import from_array

import graphmill
from graphmill.program.errors import GraphmillError, InvalidModel, InvalidRequest
from tests.ops import test_trees
from tests.support.cases import Case, Const, assert_same, bind_model, check, interpret, numpy, onnx_runtime, read_onnx
from tests.support.tiers import Prepared, noise, onnx_answers

WORDS = np.array([["b", "é"], ["", "unseen"]], object)
NUMBERS = np.array([[3, -1, 0], [7, 3, 2**40]])
GAPS = np.array([[np.nan, 1, 0], [2.5, np.nan, np.inf]], "f4")
TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")


def ml(name, *inputs, version=1, outputs=1, oracle=onnx_runtime, **attrs):
    return Case(f"ai.onnx.ml.{name}", list(inputs), attrs, outputs=outputs, oracle=oracle, version=version)


def floats(count, seed=0):
    return noise(count, seed=seed).tolist()


def labelled(labels):
    return {"classlabels_strings" if isinstance(labels[0], str) else "classlabels_ints": labels}


def linear(labels, x=(6, 3), scores=None, **attrs):
    scores = scores or len(labels)
    attrs |= {"coefficients": floats(3 * scores), "intercepts": floats(scores)}
    return ml("LinearClassifier", x, outputs=2, **labelled(labels), **attrs)


def svc(labels, kernel="RBF", x=(30, 3), probabilities=False, seed=0, **attrs):
    counts, pairs = [2, 3, 1, 0, 2][: len(labels)], len(labels) * (len(labels) - 1) // 2
    attrs |= {
        "kernel_type": kernel,
        "kernel_params": [0.4, 0.5, 3.0],
        "vectors_per_class": counts,
        "support_vectors": floats(3 * sum(counts), seed),
        "coefficients": floats((len(labels) - 1) * sum(counts), seed),
        "rho": [each / 5 for each in floats(pairs, seed)],
    }
    if probabilities:
        attrs |= {"prob_a": floats(pairs, seed + 1), "prob_b": floats(pairs, seed + 2)}
    return ml("SVMClassifier", x, outputs=2, **labelled(labels), **attrs)


def svr(kernel, x=(6, 3), **attrs):
    attrs = {"n_supports": 4, "support_vectors": floats(12), "coefficients": floats(4)} | attrs
    return ml("SVMRegressor", x, kernel_type=kernel, kernel_params=[0.4, 0.5, 2.0], rho=[0.1], **attrs)


@dataclasses.dataclass(frozen=True)
class MapCase(Case):
    """Its two inputs are the keys and values of one map."""

    def feed(self):
        return dict(zip(("x.keys", "x.values"), self.arrays(), strict=True))

    def onnx_model(self):
        model, helper = Case(self.op, [(1,)], self.attrs).onnx_model(), onnx.helper
        keys, values = (helper.np_dtype_to_tensor_dtype(each.dtype) for each in self.arrays())
        kind = helper.make_map_type_proto(keys, helper.make_tensor_type_proto(values, []))
        model.graph.input[0].CopyFrom(helper.make_value_info("x", kind))
        model.graph.node[0].input[0] = "x"
        return model


def of_map(name, keys, values, expected=None, **attrs):
    """ONNX Runtime's Python interface cannot pass a map of strings, so those answers are written out."""

    def oracle(case):
        if expected is not None:
            return [expected]
        return onnx_answers(case.onnx_model(), {"x": dict(zip(keys.tolist(), values.tolist(), strict=True))})

    return MapCase(f"ai.onnx.ml.{name}", [keys, values], attrs, oracle=oracle)


def unzipped(case):
    [maps] = onnx_runtime(case)
    [labels] = case.attrs.values()
    return [np.array([[each[label] for label in labels] for each in maps], "f4")]


KEYS, AMOUNTS = np.array([4, 0, 2]), np.array([1.5, -2.75, 3], "f4")
CASES = [
    ml("LinearRegressor", (5, 3), coefficients=floats(3), intercepts=[0.5]),
    ml("LinearRegressor", (3,), coefficients=floats(6), targets=2),
    ml("LinearRegressor", (0, 3), coefficients=floats(6), targets=2),
    *(ml("LinearRegressor", (5, 3), coefficients=floats(6), targets=2, post_transform=each) for each in TRANSFORMS),
    ml("LinearRegressor", (5, 3), coefficients=[0.01] * 3, intercepts=[0.3], post_transform="PROBIT"),
    *(linear([5, 2, 9], post_transform=each) for each in TRANSFORMS),
    *(linear(["no", "yes"], scores=1, post_transform=each) for each in TRANSFORMS),
    linear(["x", "y"], NUMBERS % 5, multi_class=1),
    linear([0, 1, 2], noise(4, 3).astype("f8")),
    ml("LinearClassifier", (6, 3), outputs=2, coefficients=floats(3), intercepts=[0.1]),
    *(svc([3, 1, 2, 8, 0], kernel) for kernel in ("RBF", "LINEAR", "POLY", "SIGMOID")),
    *(svc([4, 6], post_transform=each) for each in TRANSFORMS),
    svc([4, 6], probabilities=True),
    svc([1, 2, 3], probabilities=True, post_transform="SOFTMAX"),
    svc(["a", "b", "c"], x=NUMBERS % 3),
    svc([1, 2, 3], x=np.array([[np.inf, 0, 1], [1e4, 1, -1]], "f4")),
    *(
        ml(
            "SVMClassifier",
            (20, 3),
            outputs=2,
            coefficients=weights,
            rho=[0.1],
            kernel_params=[0.0] * 3,
            **labelled(labels),
        )
        for labels, weights in (([1, 2, 3], floats(9)), ([1, 2], floats(6)), ([1, 2], np.abs(floats(6)).tolist()))
    ),
    *(svr(kernel) for kernel in ("RBF", "LINEAR", "POLY", "SIGMOID")),
    svr("RBF", one_class=1),
    svr("RBF", (4,), n_supports=0),
    *(ml("Scaler", x, offset=floats(3), scale=floats(3, 1)) for x in ((2, 3), (3,), NUMBERS, GAPS.astype("f8"))),
    ml("Scaler", (2, 2, 3), offset=[1.0], scale=[2.0]),
    ml("Imputer", GAPS, imputed_value_floats=[7.0, 8, 9], replaced_value_float=np.nan),
    ml("Imputer", GAPS, imputed_value_floats=[7.0]),
    ml("Imputer", NUMBERS, imputed_value_int64s=[7, 8, 9], replaced_value_int64=3),
    *(ml("Normalizer", x, norm=norm) for norm in ("MAX", "L1", "L2") for x in ((4, 3), (3,), GAPS, NUMBERS % 3 * 0)),
    ml("Binarizer", (2, 3), threshold=0.2),
    ml("Binarizer", NUMBERS, threshold=2.5, oracle=numpy(lambda x: (x > 2.5).astype(x.dtype))),
    ml("ArrayFeatureExtractor", (2, 3, 4), np.array([[3, 0], [3, 1]])),
    ml("ArrayFeatureExtractor", Const(NUMBERS[0]), np.array([2, 0])),
    ml("ArrayFeatureExtractor", WORDS, Const(np.array(1))),
    ml("ArrayFeatureExtractor", Const(WORDS[0]), np.array([1, 1, 0])),
    ml("FeatureVectorizer", (2, 3), (2, 2, 2), (2, 1), inputdimensions=[2, 4, 3]),
    ml("FeatureVectorizer", NUMBERS[0], inputdimensions=[3]),
    *(ml("CategoryMapper", x, cats_strings=["é", "b", "b"], cats_int64s=[3, 7, 0]) for x in (NUMBERS, WORDS)),
    *(ml("LabelEncoder", x, classes_strings=["é", "", "b", "c"], default_string="?") for x in (NUMBERS, WORDS)),
    ml("LabelEncoder", NUMBERS, version=2, keys_int64s=[7, 3, 3], values_floats=[0.1, 2, 3]),
    ml("LabelEncoder", NUMBERS, version=2, keys_int64s=[0, 2**40], values_strings=["a", "b"]),
    ml("LabelEncoder", WORDS, version=2, keys_strings=["", "b"], values_int64s=[0, 1], default_int64=2),
    ml("LabelEncoder", WORDS, version=4, keys_strings=["", "b"], values_strings=["x", ""]),
    ml("LabelEncoder", GAPS, version=4, keys_floats=[np.nan, -0.0, np.inf], values_int64s=[4, 5, 6]),
    ml("LabelEncoder", GAPS, version=4, keys_floats=[np.nan], values_int64s=[4]),
    ml(
        "LabelEncoder",
        GAPS.astype("f8"),
        version=4,
        keys_tensor=from_array(np.array([2.5, 1])),
        values_tensor=from_array(np.array([0.1, 0.2])),
        default_tensor=from_array(np.array([9.0])),
    ),
    ml(
        "LabelEncoder",
        np.array([3]),
        version=4,
        keys_int64s=[3, 3],
        values_int64s=[1, 2],
        oracle=numpy(lambda x: x - 1),
    ),
    ml("OneHotEncoder", NUMBERS, cats_int64s=[7, 0, 3]),
    ml("OneHotEncoder", GAPS, cats_int64s=[2, 0, 1]),
    ml("OneHotEncoder", NUMBERS % 2, cats_int64s=[1, 0], zeros=0),
    ml("OneHotEncoder", WORDS, cats_strings=["é", "b", ""]),
    ml("ZipMap", (3, 2), classlabels_strings=["z", "a"], oracle=unzipped),
    ml("ZipMap", (2,), classlabels_int64s=[9, 4], oracle=unzipped),
    of_map("DictVectorizer", KEYS, AMOUNTS, int64_vocabulary=[2, 3, 4]),
    of_map("DictVectorizer", WORDS[0], AMOUNTS[:2], string_vocabulary=["é", "a", "b", "é"]),
    of_map("DictVectorizer", KEYS[:2], WORDS[0], np.array([["é", ""]], object), int64_vocabulary=[0, 1]),
    *(of_map("CastMap", KEYS, AMOUNTS, cast_to=each) for each in ("TO_FLOAT", "TO_INT64", "TO_STRING")),
    of_map("CastMap", KEYS, AMOUNTS, map_form="SPARSE", max_map=4),
    of_map(
        "CastMap",
        KEYS[:2],
        WORDS[0],
        np.array([["é", "0.f"]], object),
        map_form="SPARSE",
        max_map=2,
        cast_to="TO_STRING",
    ),
    of_map("CastMap", KEYS[:2], np.array(["1.5", "-3"], object), np.array([[-3, 1.5]], "f4")),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("seed", range(12))
def test_coupled_probabilities_stop_where_onnx_runtime_does(seed):
    check(svc(list(range(2 + seed % 4)), x=noise(50, 3, seed=seed), probabilities=True, seed=seed))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (ml("LinearRegressor", (1, 3), coefficients=floats(5), targets=2), "2 rows of equal length in 'coefficients'"),
        (ml("LinearRegressor", (1, 3), coefficients=floats(3), intercepts=floats(2)), "1 values in 'intercepts'"),
        (linear([1, 2, 3], scores=2), "2 class labels, got 3"),
        (ml("OneHotEncoder", NUMBERS, cats_int64s=[1], cats_strings=["a"]), "one of|[Ee]xactly one"),
        (test_trees.changed(svc([1, 2, 3]), "rho", 0, None), "3 values in 'rho', got 2"),
        (test_trees.changed(svc([1, 2, 3]), "vectors_per_class", 0, -2), "in 'vectors_per_class', got -2"),
        (test_trees.changed(svc([1, 2, 3], probabilities=True), "prob_b", 0, None), "3 values in 'prob_b', got 2"),
        (svr("RBF", post_transform="EXP"), "'post_transform'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_attributes_that_do_not_fit_are_refused_at_upload(case, message):
    with pytest.raises(InvalidModel, match=message):
        bind_model(case.model())


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (linear([1, 2, 3], (2, 4)), "'in0': expected 3 features, got 4"),
        (ml("Scaler", (2, 4), offset=floats(3), scale=floats(3)), "expected 3 features, got 4"),
        (ml("OneHotEncoder", WORDS, cats_strings=["é", "b", ""], zeros=0), "a known category, got 'unseen'"),
        (ml("OneHotEncoder", NUMBERS, cats_int64s=[3], zeros=0), "a known category, got -1"),
        (ml("ArrayFeatureExtractor", (2, 3), np.array([-1])), "an index from 0 to 2, got -1"),
        (ml("ZipMap", (2, 3), classlabels_int64s=[1, 2]), "expected 2 features, got 3"),
        (of_map("CastMap", KEYS, AMOUNTS[:2]), "keys and values as vectors of one length"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_requests_are_explained(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


def test_damaged_attributes_are_refused_or_run():
    random, cases = np.random.default_rng(0), [case for case in CASES + test_trees.CASES if case.attrs]
    for _ in range(600):
        case = cases[random.integers(len(cases))]
        model = case.onnx_model()
        attributes = model.graph.node[0].attribute
        damaged = attributes[at := int(random.integers(len(attributes)))]
        listed, number = damaged.ints or damaged.floats or damaged.strings, int(random.choice([-1, 0, 1, 5, 2**62]))
        if damaged.ints and random.random() < 0.6:
            listed[int(random.integers(len(listed)))] = number
        elif listed and random.random() < 0.7:
            del listed[int(random.integers(len(listed))) :]
        elif damaged.HasField("i"):
            damaged.i = number
        else:
            del attributes[at]
        try:
            answers = interpret(read_onnx(model), case.feed())
        except GraphmillError as error:
            assert isinstance(error, InvalidModel) or "expected" in str(error), error  # noqa: PT017
        else:
            assert len(answers) == case.outputs


def test_a_default_string_reaches_the_caller(tmp_path):
    case = ml("LabelEncoder", np.array([1, 2]), version=2, keys_int64s=[1], values_strings=["a"], default_string="?")
    onnx.save(case.onnx_model(), tmp_path / "model.onnx")
    with graphmill.load(tmp_path / "model.onnx") as model:
        assert model.run(case.feed())["out0"].tolist() == [b"a", b"?"]


@pytest.mark.parametrize("after", [False, True], ids=["as the output", "before another op"])
@pytest.mark.parametrize(
    ("case", "columns"),
    [(test_trees.regressor(test_trees.in_turn), 3), (test_trees.classifier(test_trees.one, [0, 1]), 2)],
    ids=["regressor", "classifier"],
)
def test_trees_have_their_columns_whatever_the_exporter_declares(case, columns, after, tmp_path):
    model = dataclasses.replace(case, version=1).onnx_model()
    name = model.graph.output[-1].name
    if after:
        model.graph.node.append(onnx.helper.make_node("Neg", [name], [name := "negated"]))
    model.graph.output[-1].CopyFrom(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, 1]))
    assert Prepared(model, tmp_path).signature.outputs[-1].shape == (-1, columns)


def test_an_unknown_op_with_no_output_is_refused_by_name():
    model = ml("Binarizer", (2, 3)).onnx_model()
    model.graph.node.append(onnx.helper.make_node("Shrub", ["in0"], [], domain="ai.onnx.ml", n_targets=1))
    with pytest.raises(InvalidModel, match=r"ai\.onnx\.ml\.Shrub"):
        bind_model(read_onnx(model))


PIPELINE = """<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3]>
pipeline (string[N, 2] words) => (string[N] label, seq(map(string, float)) chances) {
    first = Constant<value = int64[1] {0}>()
    second = Constant<value = int64[1] {1}>()
    colours = ai.onnx.ml.ArrayFeatureExtractor(words, first)
    sizes = ai.onnx.ml.ArrayFeatureExtractor(words, second)
    hot = ai.onnx.ml.OneHotEncoder<cats_strings = ["red", "blue"], zeros = 0>(colours)
    flat = Flatten(hot)
    ranks = ai.onnx.ml.LabelEncoder<keys_strings = ["S", "L", "red"], values_floats = [-3.0, 3.0, 9.0]>(sizes)
    features = Concat<axis = 1>(flat, ranks)
    best, scores = ai.onnx.ml.LinearClassifier<
        coefficients = [1.0, 0.0, 1.0, 0.0, 1.0, -1.0], intercepts = [0.0, 0.0], classlabels_strings = ["keep", "red"]
    >(features)
    label = Identity(best)
    chances = ai.onnx.ml.ZipMap<classlabels_strings = ["keep", "red"]>(scores)
}"""


def test_a_pipeline_from_strings_to_strings_gets_a_plan(tmp_path):
    model = Prepared(proto := onnx.parser.parse_model(PIPELINE), tmp_path)
    assert [(spec.datatype, spec.shape, spec.classes) for spec in model.signature.outputs] == [
        ("BYTES", (-1,), ()),
        ("FP32", (-1, 2), ("keep", "red")),
    ]
    rows = [["red", "S"], ["blue", "L"], ["red", "new"], ["blue", "red"], ["blue", "keep"], ["L", "S"]]
    feeds = [{"words": np.array(rows[at : at + 2], object)} for at in (0, 2, 3, 4)]
    *answers, refused = model.run(model.plan(feeds[0], stack=4), *feeds)
    assert refused is None
    for feed, answer in zip(feeds, [*model.run(model.plan(feeds[0]), feeds[0]), *answers[1:]], strict=False):
        labels, maps = onnx_answers(proto, feed)
        assert_same(answer, [labels, np.array([[each["keep"], each["red"]] for each in maps], "f4")])
