import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from graphmill.engine.prepared import save_prepared
from graphmill.formats import read_upload
from graphmill.formats.onnx.parsing import parse_model
from graphmill.program.errors import InvalidModel, TooLarge
from tests.support.cases import assert_same, bind_model, interpret
from tests.support.onnx_text import parse
from tests.support.uploads import as_content, read, with_external_weight

FEED = {"x": np.array([[1, -2, 3], [-4, 5, 6]], "f4")}
LOCAL = ', "local": 1'


def graph(nodes, output="float[N, 3] y", stored="", **options):
    return parse(f"g (float[N, 3] x) => ({output}) {stored and f'<{stored}>'} {{ {nodes} }}", **options)


def function(signature, nodes, opset=23):
    return f'\n<domain: "local", opset_import: ["": {opset}, "local": 1]> {signature} {{ {nodes} }}'


def calling(nodes, *functions):
    return parse(f"g (float[N, 3] x) => (float[N, 3] y) {{ {nodes} }}" + "".join(functions), imports=LOCAL)


def edited(model, change):
    change(model)
    return model


def sparse(indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.array([7, 8], "f4"), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)


def with_sparse(*arguments):
    return edited(graph("y = Add(x, w)"), lambda model: model.graph.sparse_initializer.append(sparse(*arguments)))


def with_weight(**fields):
    return edited(graph("y = Add(x, w)"), lambda model: model.graph.initializer.add(name="w", **fields))


def in_branch(nodes):
    return graph(f"""
        yes = Constant <value = bool {{1}}> ()
        y = If (yes) <then_branch = t () => (float[] a) {{ {nodes} }},
                      else_branch = e () => (float[] b) {{ b = Neg(x) }}>
    """)


def old_style(model):
    model.ir_version = 3
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [3]))


def negative_batch(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1


def spelled_out(model):
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"


ACCEPTED = {
    "nodes out of order": graph("y = Add(a, b)  b = Neg(a)  a = Abs(x)"),
    "a branch reads a later node": edited(
        in_branch("a = Abs(late)"), lambda model: model.graph.node.append(helper.make_node("Neg", ["x"], ["late"]))
    ),
    "a weight that is also an input": edited(
        graph("y = Add(x, w)", stored="float[3] w = {1, 2, 3}", opset=8), old_style
    ),
    "a negative size": edited(graph("y = Add(x, w)", stored="float[2, 1] w = {1, 2}"), negative_batch),
    "a stale output shape": graph("y = Concat <axis = 1> (x, x)", "float[1, 3] y"),
    "a stale output rank": graph("y = Neg(x)", "float[6] y"),
    "a stale inner shape": graph("h = Neg(x)  y = Neg(h)", stored="float[9, 9] h"),
    "an input and a weight as outputs": graph("y = Neg(x)", "float[N, 3] x, float[1] w, float[] y", "float[1] w = {4}"),
    "an unused opset": graph("y = Neg(x)", imports=', "com.example": 3, "ai.onnx.ml": 2'),
    "the default domain spelled out": edited(graph("y = Neg(x)"), spelled_out),
    "a name that is not UTF-8": as_content(graph("name = Neg(x) y = Abs(name)")).replace(b"name", b"n\xc4\xe3\xff"),
    "sparse positions": with_sparse([1, 5]),
    "sparse coordinates": with_sparse([[0, 1], [1, 0]]),
    "a sparse constant": edited(
        graph("y = Add(x, w)"),
        lambda model: model.graph.node.append(helper.make_node("Constant", [], ["w"], sparse_value=sparse([0, 4]))),
    ),
    "every form of constant": graph(
        """a = Constant <value_float = 1.5> ()  b = Constant <value_floats = [1.5]> ()  c = Constant <value_int = 2> ()
        d = Constant <value_ints = [2, 3]> ()  e = Constant <value_string = "e"> ()
        f = Constant <value_strings = ["f", ""]> ()  h = Constant <value = float16[2] {15360, 0}> ()""",
        "float[] a, float[] b, int64[] c, int64[] d, string[] e, string[] f, float16[] h",
    ),
    "a hoisted name that is taken": edited(
        in_branch("k = Constant <value_float = 2.0> ()  a = Mul(x, k)"),
        lambda model: model.graph.node.append(helper.make_node("Neg", ["x"], ["k@1"])),
    ),
    "functions": calling(
        "h = local.Twice <slope = 0.5> (x)  y = local.Leak(h)",
        function("Twice <slope> (a) => (c)", "b = local.Leak <s: float = @slope> (a)  c = Add(b, b)"),
        function("Leak <s: float = 0.25> (a) => (b)", "b = LeakyRelu <alpha: float = @s> (a)"),
    ),
    "a default passed over by a caller": calling(
        "h = local.Outer(x)  y = local.Leak <s = 0.5> (h)",
        function("Outer <slope> (a) => (b)", "h = local.Leak <s: float = @slope> (a)  b = Neg(h)"),
        function("Leak <s: float = 0.25> (a) => (b)", "h = LeakyRelu <alpha: float = @s> (a)  b = Add(h, h)"),
    ),
    "a function of another opset": calling("y = local.F(x)", function("F (a) => (b)", "b = Neg(a)", 18)),
    "a large constant in a function": calling(
        "h = local.F(x)  y = local.F(h)",
        function(
            "F (a) => (b)",
            f"w = Constant <value = float[70] {{{str(list(range(70)))[1:-1]}}}> ()  s = ReduceSum(w)  b = Add(a, s)",
        ),
    ),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_agrees_with_onnx_runtime(name):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    expected = onnxruntime.InferenceSession(as_content(ACCEPTED[name]), options).run(None, FEED)
    model = read(ACCEPTED[name])
    assert model.program.inputs == ("x",)
    assert_same(interpret(model, FEED), expected)
    declared = {var.name: var for var in model.program.blocks[0].vars}
    assert declared["x"].shape == (-1, 3)
    for output, array in zip(model.program.outputs, expected, strict=True):
        assert all(size in (-1, real) for size, real in zip(declared[output].shape, array.shape, strict=True))


REFUSED = [
    (graph("y = Add(x, w)", stored="int64[1] w = {1}"), r"Add.*inconsistent type tensor\(int64\)"),
    (in_branch("k = Constant <value_int = 2> ()  a = Add(x, k)"), r"Add.*inconsistent type tensor\(int64\)"),
    (graph("y = Add(x, w)", stored="float[2] w = {1, 2}"), "Add.*Incompatible dimensions"),
    (graph("y = Neg(x)", "int64[N, 3] y"), "Neg.*elem type differs"),
    (graph("y = Add(x, ghost)"), "nothing defines: 'ghost'"),
    (in_branch("a = Neg(ghost)"), "nothing defines: 'ghost'"),
    (edited(graph("y = Neg(x)"), lambda model: model.graph.output.add()), "output of the graph 'g' has no name"),
    (graph("h = Neg(x)"), "nothing defines: 'y'"),
    (graph("y = Add(x, h)  h = Neg(y)"), "has a cycle"),
    (graph("y = Neg(x)  y = Abs(x)"), "'y' is defined twice"),
    (graph("y = Add(x)"), r"onnx.Add \(node 'y'\): expected at least 2 inputs, got 1"),
    (graph('y = Add(x, "")'), "input 'B' is required"),
    (graph("y = Neg(x)", opset=99), "expected opset ai.onnx in a version up to .*, got version 99"),
    (graph("y = LeakyRelu <beta = 1.0> (x)"), "unsupported attribute 'beta'"),
    (
        graph("a = com.example.Foo(x)  b = Bar(a)  c = onnx.Neg(b)  d = core.relu(c)  y = Add(d, x)"),
        "unsupported ops: com.example.Foo, custom.core.relu, custom.onnx.Neg, onnx.Bar$",
    ),
    (graph("y = Cast <to = 1> (w)", stored="int4[3] w = {1}"), r"'w': its data does not fill int4\[3\]"),
    (parse("g (seq(float) items) => (int64 y) { y = SequenceLength(items) }"), "'items'"),
    (graph("parts = SplitToSequence(x)", "seq(float) parts"), "'parts'"),
    (with_weight(data_type=1, dims=[3], raw_data=bytes(8)), r"'w': its data does not fill float32\[3\]"),
    (with_weight(data_type=1, dims=[2**40, 2**40], float_data=[1]), "its data does not fill"),
    (with_weight(data_type=1, dims=[-1], float_data=[1]), "none negative"),
    (with_sparse([1, 6]), "its sparse indices do not fit"),
    (calling("y = local.F(x)", function("F (a) => (b)", "b = local.F(a)")), "the function 'F' calls itself"),
    (calling("y = local.F(x)", function("F (a) => (b)", "b = Softmax(a)", 11)), "uses Softmax from opset 11"),
    ({"m": with_external_weight("w", offset=4), "w": bytes(400)}, "ends at byte 404 of 'w', which has 400 bytes"),
    ({"m": with_external_weight("w", length=8), "w": bytes(400)}, "needs 400 bytes, but its external length is 8"),
    ({"m": with_external_weight("w", offset=-4), "w": bytes(400)}, "expected whole numbers"),
]


@pytest.mark.parametrize(("upload", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refuses(upload, message, tmp_path):
    with pytest.raises(InvalidModel, match=message):
        save_prepared(read(upload), tmp_path)


def test_a_shape_fault_in_a_branch_that_is_not_taken():
    model = in_branch("one = Constant <value_ints = [1]> ()  a = Squeeze(x, one)")
    model.graph.node[0].attribute[0].t.int32_data[0] = 0
    assert_same(interpret(read(model), FEED), [-FEED["x"]])


def test_an_op_whose_inference_lacks_its_defaults():
    model = read(parse("g (float[1, 1, 1, 2] x) => (float[] y) { y = MeanVarianceNormalization(x) }"))
    assert_same(interpret(model, {"x": np.array([[[[1, 5]]]], "f4")}), [np.array([[[[-1, 1]]]], "f4")])


def test_each_call_of_a_function_shares_its_weights():
    assert len(read(ACCEPTED["a large constant in a function"]).weights) == 1


def test_two_weights_on_one_stretch_of_a_file(tmp_path):
    model = with_external_weight("w")
    model.graph.initializer.append(model.graph.initializer[0])
    model.graph.initializer[1].name = model.graph.node[0].input[0] = "tied"
    assert save_prepared(read({"m": model, "w": bytes(400)}), tmp_path).outputs[0].shape == (100,)


def test_a_small_file_cannot_ask_for_a_huge_model():
    with pytest.raises(TooLarge, match="GiB more than its files"):
        read(with_sparse([0, 1], (2**20, 2**20)))
    doubling = [function(f"F{n} (a) => (c)", f"b = local.F{n + 1}(a)  c = local.F{n + 1}(b)") for n in range(40)]
    with pytest.raises(TooLarge, match="functions expand to over"):
        read(calling("y = local.F0(x)", *doubling, function("F40 (a) => (b)", "b = Neg(a)")))


@pytest.mark.parametrize("padding", [3, 16 << 20])
def test_external_data_at_an_offset(padding):
    weight = np.arange(100, dtype="f4")
    model = read({"m": with_external_weight("w", offset=padding, length=400), "w": bytes(padding) + weight.tobytes()})
    assert model.weights["w"].flags.aligned
    assert_same(interpret(model, {"x": weight}), [2 * weight])


def test_a_weight_above_2_gib(tmp_path):
    model, rows = parse("g (int64[N] x) => (float[N, 4] y) { y = Gather(w, x) }"), (1 << 28) + 1
    weight = model.graph.initializer.add(name="w", data_type=1, dims=[rows, 4], data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value="w")
    (tmp_path / "m").write_bytes(as_content(model))
    with (tmp_path / "w").open("wb") as file:  # all but the last row is a hole
        file.seek((rows - 1) * 16)
        file.write(np.arange(4, dtype="f4").tobytes())
    model = read_upload({name: tmp_path / name for name in "mw"}, tmp_path)
    assert interpret(model, {"x": np.array([5, -1])})[0].tolist() == [[0, 0, 0, 0], [0, 1, 2, 3]]


def test_data_that_claims_to_be_in_the_model_is_read_from_there_alone():
    model = with_external_weight("w", in_model=1, offset=0, length=400)
    with pytest.raises(InvalidModel, match="ends at byte 400 of 'm'"):
        read({"m": model, "w": bytes(400)})


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("size", [0, 3, 200])
@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefd", ml_dtypes.bfloat16], ids=lambda each: np.dtype(each).name)
def test_weights_of_every_type(dtype, size, raw):
    weight = (np.arange(size) % 100).astype(dtype)
    model = edited(graph("y = Identity(w)"), lambda model: model.graph.output[0].ClearField("type"))
    code = helper.np_dtype_to_tensor_dtype(weight.dtype)
    model.graph.initializer.append(helper.make_tensor("w", code, [size], weight.tobytes() if raw else weight, raw))
    assert_same(interpret(read(model), FEED), [weight])


def test_a_long_chain_in_reverse():
    model = graph("y = Neg(v20000)  v0 = Neg(x)")
    model.graph.node.extend(helper.make_node("Neg", [f"v{n}"], [f"v{n + 1}"]) for n in reversed(range(20_000)))
    assert len(bind_model(read(model)).main.steps) == 20_002


@pytest.mark.parametrize("name_length", range(1, 5))  # which moves the data against its alignment
def test_large_weights_stay_in_the_file_while_it_is_parsed(name_length):
    weight = np.arange(3 << 16, dtype="f4").reshape(-1, 1, 3)
    model = edited(
        graph("y = Add(x, w)"), lambda model: model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    )
    model.producer_name = "p" * name_length
    assert parse_model(memoryview(as_content(model))).ByteSize() < 200
    assert_same(interpret(read(model), FEED), [weight + FEED["x"]])
