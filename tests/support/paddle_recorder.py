"""Saves and runs the rows that `paddle_rows.py` left in a folder. It runs under Paddle's own Python, 3.7 or later.

A snippet is statements that end in an expression: one variable, or nested lists of them. It sees
- `x`, `y`, `z`, `u`, `v`, `w`: its inputs, which are also the list `inputs`;
- `paddle`, `np`; `fluid` and `L` (its layers) in 1.8; `nn`, `F` and `C` (`paddle._C_ops`) later;
- `weight(2, 3)` or `weight(array)`: a stored parameter;
- `op("scale", X=x, scale=2.0, outs="Out")`: one ProgramDesc op. Variables and lists of them are its inputs, and the
  rest its attributes. `outs` lists output slots: `Out*3` has three variables, `-XShape` is not returned, and
  `Index:int64` has a dtype that Paddle does not infer.
"""

import ast
import contextlib
import json
import os
import sys
import traceback
from pathlib import Path

import numpy as np
import paddle

IS_FLUID = paddle.__version__.startswith("1.")
if IS_FLUID:
    from paddle import fluid as base

    static, NAMES = base, {"fluid": base, "L": base.layers}
else:
    from paddle import base, static

    NAMES = {"nn": paddle.nn, "F": paddle.nn.functional, "C": paddle._C_ops}


def weight(*shape):
    array = shape[0] if shape and isinstance(shape[0], np.ndarray) else np.random.randn(*shape).astype("f4")
    name = base.unique_name.generate("weight")
    if IS_FLUID:
        initializer, create = base.initializer.NumpyArrayInitializer(array), base.layers.create_parameter
    else:
        initializer, create = paddle.nn.initializer.Assign(array), paddle.create_parameter
    return create(list(array.shape), array.dtype.name, name=name, default_initializer=initializer)


def op(op_type, outs="Out", **given):
    def is_input(value):
        return any(isinstance(each, base.framework.Variable) for each in flattened(value))

    block = static.default_main_program().current_block()
    inputs = {name: value for name, value in given.items() if is_input(value)}
    outputs, results = {}, []
    for out in outs.split():
        slot, _, dtype = out.lstrip("-").partition(":")
        slot, _, count = slot.partition("*")
        dtype = dtype or (flattened(list(inputs.values()))[0].dtype if inputs else "float32")
        names = [base.unique_name.generate("result") for _ in range(int(count or 1))]
        outputs[slot] = [block.create_var(name=name, dtype=dtype) for name in names]
        results += [] if out.startswith("-") else outputs[slot]
    attrs = {name: value for name, value in given.items() if name not in inputs}
    block.append_op(type=op_type, inputs=inputs, outputs=outputs, attrs=attrs)
    return results[0] if len(results) == 1 else results


def flattened(value):
    return [leaf for each in value for leaf in flattened(each)] if isinstance(value, (list, tuple)) else [value]


def evaluate(code, inputs, place):
    source = place / "snippet.py"  # `jit.save` reads a function's source
    source.write_text(code)
    names = dict(NAMES, paddle=paddle, np=np, weight=weight, op=op, inputs=inputs, __name__=__name__)
    names.update(("xyzuvw"[at], each) for at, each in enumerate(inputs[:6]))
    tree = ast.parse(code)
    last = ast.Expression(tree.body.pop().value)
    exec(compile(tree, str(source), "exec"), names)
    return eval(compile(last, str(source), "eval"), names)


def save(job, arrays, place, folder, executor):
    specs = [(f"in{at}", each["shape"], arrays[at].dtype.name) for at, each in enumerate(job["inputs"])]
    if job["exported"]:
        with base.dygraph.guard(base.CPUPlace()):
            layer = evaluate(job["code"], [], place)
            if isinstance(layer, paddle.nn.Layer):
                layer.eval()
            specs = [static.InputSpec(shape, dtype, name) for name, shape, dtype in specs]
            paddle.jit.save(paddle.jit.to_static(layer, input_spec=specs, full_graph=True), str(folder / "model"))
        return
    main, startup = static.Program(), static.Program()
    main.random_seed = startup.random_seed = 1
    with static.program_guard(main, startup):
        inputs = [static.data(*spec, lod_level=len(job["inputs"][at]["levels"])) for at, spec in enumerate(specs)]
        outputs = flattened(evaluate(job["code"], inputs, place))
        executor.run(startup)
        if IS_FLUID:
            names, weights = [spec[0] for spec in specs], "__params__"
            base.io.save_inference_model(str(folder), names, outputs, executor, main, params_filename=weights)
        else:
            static.save_inference_model(str(folder / "model"), inputs, outputs, executor, program=main)


def answer(job, arrays, folder, executor):
    if IS_FLUID:
        weights = "__params__" if (folder / "__params__").exists() else None
        program, names, fetches = base.io.load_inference_model(str(folder), executor, params_filename=weights)
    else:
        program, names, fetches = static.load_inference_model(str(folder / "model"), executor)
    feed = {}
    for name in names:
        array, levels = arrays[int(name[2:])], job["inputs"][int(name[2:])]["levels"]
        feed[name] = getattr(base.core, "DenseTensor" if paddle.__version__ >= "3" else "LoDTensor")()
        feed[name].set(array, base.CPUPlace())
        feed[name].set_lod(levels)
    for at, result in enumerate(executor.run(program, feed=feed, fetch_list=fetches, return_numpy=False)):
        np.save(folder / f"out{at}.npy", np.array(result))
        for level, offsets in enumerate(reversed(result.lod()), 1):
            np.save(folder / f"out{at}.lod{level if level > 1 else ''}.npy", np.array(offsets, np.int64))


def record(job, place):
    with np.load(place / "inputs.npz") as stored:
        arrays = [stored[f"arr_{at}"] for at in range(len(job["inputs"]))]
    folder = place / "saving"
    folder.mkdir()
    np.random.seed(0)
    if not IS_FLUID:
        paddle.seed(0)
    older = paddle.pir_utils.OldIrGuard() if job["version"] == "o" else contextlib.nullcontext()
    with older, base.unique_name.guard():
        with static.scope_guard(base.Scope()):
            save(job, arrays, place, folder, static.Executor(base.CPUPlace()))
        with static.scope_guard(base.Scope()), static.program_guard(static.Program(), static.Program()):
            answer(job, arrays, folder, static.Executor(base.CPUPlace()))
    for path in list(folder.glob("*.info")):
        path.unlink()
    folder.rename(place / "saved")


def main(folder):
    if not IS_FLUID:
        paddle.enable_static()
    # Paddle would store each op's Python stack, with this machine's paths.
    traceback.extract_stack = traceback.format_stack = lambda *_, **__: []
    for path in sorted(folder.glob("*/job.json")):
        job = json.loads(path.read_text())
        path.unlink()
        try:
            record(job, path.parent)
        except Exception as error:
            message = str(error).rpartition("Error Message Summary")[2]
            (path.parent / "error").write_text(f"{type(error).__name__}: {' '.join(message.split())[-300:]}")
    os._exit(0)  # Paddle takes long to shut down


if __name__ == "__main__":
    main(Path(sys.argv[1]))
