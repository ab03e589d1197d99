"""Reads a .pt2 file into a program and weights. Nothing in it is unpickled, evaluated or loaded as a library."""

import re
from typing import Any

import msgspec

from graphmill.formats.causes import HOW_TO_EXPORT
from graphmill.formats.pt2 import aliasing, naming
from graphmill.formats.pt2.aliasing import Tensor
from graphmill.formats.pt2.archive import Archive
from graphmill.formats.pt2.constraints import Input, constrain
from graphmill.formats.pt2.formulas import Path
from graphmill.formats.pt2.frames import Frame, Result, as_number, results_of
from graphmill.formats.pt2.graphs import convert
from graphmill.formats.pt2.schema import MAJOR_VERSION, STRIDED, Argument, ExportedProgram, Size, Versioned
from graphmill.formats.pt2.weights import Weights, Window, overlapping
from graphmill.formats.pt2.writing import Writer
from graphmill.formats.upload import Upload, some_of
from graphmill.program.descs import UNKNOWN_SIZE, Model, OpDesc, Program, VarDesc
from graphmill.program.errors import InvalidModel, TooLarge

_STORED = ("parameter", "buffer", "tensor_constant", "custom_obj")
_ARGUMENTS = ("user_input", "constant_input")


def read(name: str, upload: Upload) -> Model:
    archive = Archive(name, upload.files[name])
    model = _model_in(archive)
    try:
        weights = Weights(archive, model)
        entry = f"models/{model}.json"
        if (major := archive.decode(entry, Versioned).schema_version.major) != MAJOR_VERSION:
            raise InvalidModel(f"expected version {MAJOR_VERSION} of the export schema, got {major}")
        program, windows = _Reader(archive.decode(entry, ExportedProgram), weights).read()
    except RecursionError as error:
        raise TooLarge(f"{name!r} nests its graphs, arguments or expressions too deeply") from error
    return Model("pt2", program, weights.load(windows))


def _model_in(archive: Archive) -> str:
    models = [found[1] for entry in archive.entries if (found := re.fullmatch(r"models/([^/]+)\.json", entry))]
    if len(models) > 1:
        raise InvalidModel(f"{archive.name!r} holds {len(models)} models, so save only one of {some_of(models)}")
    if models:
        return models[0]
    if any(entry.startswith("data/aotinductor/") for entry in archive.entries):
        raise InvalidModel(
            f"{archive.name!r} is an AOTInductor package, which is machine code and is never loaded. The server "
            f"compiles models itself: {HOW_TO_EXPORT}"
        )
    raise InvalidModel(f"{archive.name!r} holds no exported program: {HOW_TO_EXPORT}")


class _Reader:
    def __init__(self, program: ExportedProgram, weights: Weights) -> None:
        self.program, self.weights, self.writer = program, weights, Writer()
        module = program.graph_module
        self.frame = Frame(module.graph, self.writer, {})
        self.input_specs = [next(iter(each.items())) for each in module.signature.input_specs]
        self.output_specs = [next(iter(each.items())) for each in module.signature.output_specs]
        self.placeholders = results_of(module.graph.inputs)
        if (len(self.input_specs), len(self.output_specs)) != (len(self.placeholders), len(module.graph.outputs)):
            raise InvalidModel("the export's signature does not list the inputs and outputs of its graph")
        self.declared: list[VarDesc] = []
        self.stored: dict[Window, tuple[str, Tensor]] = {}  # tied weights are one
        self.by_name: dict[str, Tensor] = {}

    def read(self) -> tuple[Program, dict[str, Window]]:
        argument_paths, result_paths = naming.paths_of(self.program.graph_module)
        # Users' names are taken before any other.
        inputs = self.name_inputs(argument_paths)
        outputs = self.name_outputs(result_paths, {each.variable for each in inputs.values()})
        self.frame.symbols |= constrain(self.program, list(inputs.values()), self.writer)
        given = [self.placeholder(at, inputs.get(at)) for at in range(len(self.placeholders))]
        results = convert(self.frame, given)
        for at, name in outputs.items():
            self.output(name, at, results[at])
        self.update(results)

        following = {
            window: self.frame.cast(tensor.variable, tensor.dtype)
            for window, (_, tensor) in self.stored.items()
            if tensor.storage.writes
        }
        (main, *others), used = self.writer.finish([*outputs.values(), *following.values()])
        windows = {name: window for window, (name, _) in self.stored.items() if name in used or window in following}
        for shared in overlapping(windows):
            if updated := next((each for each in shared if windows[each] in following), None):
                raise InvalidModel(f"the model updates {updated!r}, but {some_of(shared)} share memory: clone them")
        for name, window in windows.items():
            role: Any = "state" if window in following else "parameter"
            self.declared.append(VarDesc(name, window.dtype, window.shape, role, next=following.get(window, "")))
        blocks = (msgspec.structs.replace(main, vars=tuple(self.declared)), *others)
        return Program(tuple(each.variable for each in inputs.values()), tuple(outputs.values()), blocks), windows

    def name_inputs(self, paths: list[Path]) -> dict[int, Input]:
        """By their position in the graph. Arguments that the export fixed are not inputs."""
        leaves = [at for at, (kind, _) in enumerate(self.input_specs) if kind in _ARGUMENTS]
        if len(paths) != len(leaves):
            paths = [(self.placeholders[at].name,) for at in leaves]
        inputs = {}
        for position, (at, path) in enumerate(zip(leaves, paths, strict=True)):
            if self.input_specs[at][0] == "user_input":
                name, result = self.writer.fresh(naming.input_name(path)), self.placeholders[at]
                self.declare(name, result, "input")
                number = self.frame.graph.sym_int_values.get(result.name)
                inputs[at] = Input(
                    name, path, position, number or ([] if result.kind else self.frame.meta(result.name).sizes)
                )
        return inputs

    def name_outputs(self, paths: list[Path], inputs: set[str]) -> dict[int, str]:
        leaves = [at for at, (kind, _) in enumerate(self.output_specs) if kind in ("user_output", "loss_output")]
        if len(paths) != len(leaves):
            paths = [(position,) for position in range(len(leaves))]
        names = zip(leaves, map(naming.output_name, paths), strict=True)
        return {
            at: self.writer.fresh(f"{name}_out" if name in inputs else name)
            for at, name in names
            if _is_numeric(self.frame.graph.outputs[at])
        }

    def declare(self, name: str, result: Result, role: Any) -> None:
        sizes: list[Size] = []
        if not result.kind:
            if (meta := self.frame.meta(result.name)).layout != STRIDED:
                raise InvalidModel(f"{name!r} is a sparse or nested tensor, which is not supported")
            sizes = meta.sizes
        shape = tuple(UNKNOWN_SIZE if size.as_int is None or size.as_int < 0 else size.as_int for size in sizes)
        self.declared.append(VarDesc(name, self.frame.dtype(result), shape, role))

    def placeholder(self, at: int, given: Input | None) -> Any:
        kind, target = self.input_specs[at]
        if given:
            return self.frame.held(self.placeholders[at], given.variable)
        if kind not in _STORED:
            return None
        try:
            window = self.weights.window(target.name)
        except InvalidModel as error:  # it matters only if the model uses it
            return Tensor(self.writer.refusal(target.name, str(error)), "")
        if window not in self.stored:
            self.stored[window] = (name := self.writer.fresh(target.name)), Tensor(name, window.dtype)
        self.by_name[target.name] = self.stored[window][1]
        return self.stored[window][1]

    def output(self, name: str, at: int, value: Any) -> None:
        variable = self.frame.variable(value)
        if isinstance(value, Tensor):
            self.declare(name, results_of([self.frame.graph.outputs[at]])[0], "temporary")
        else:
            self.declare(name, Result(name, as_number(value).kind), "temporary")
            variable = self.writer.derive("aten.reshape.default", name, {"self": variable}, {"shape": ()})
        # The cast does nothing, unless the file is wrong about the dtype that the model's metadata will show.
        dtype = self.declared[-1].dtype or ""
        self.writer.add(OpDesc("aten.to.dtype", {"self": variable}, (name,), {"dtype": dtype}, name), needed=False)

    def update(self, results: list[Any]) -> None:
        """A decomposed export returns its buffers' new values, all of which are read before any is written."""
        updates = [
            (target.name, self.frame.variable(value))
            for (kind, target), value in zip(self.output_specs, results, strict=True)
            if kind in ("buffer_mutation", "parameter_mutation")
        ]
        for name, variable in updates:
            if (tensor := self.by_name.get(name)) is None:
                raise InvalidModel(f"the model updates {name!r}, which is not a plain tensor in the archive")
            copied = self.writer.derive("aten.copy.default", name, {"self": tensor.variable, "src": variable})
            aliasing.write(tensor, copied, name, self.writer)


def _is_numeric(output: Argument) -> bool:
    return not output.as_none and output.as_string is None
