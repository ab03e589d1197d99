"""Makes a model of a symbol file and its weights."""

import contextlib
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

from graphmill.formats.archives import is_packed
from graphmill.formats.causes import cause_of
from graphmill.formats.mxnet.blocks import program_of
from graphmill.formats.mxnet.roles import (
    expected_weights,
    input_declarations,
    packed_weights,
    shape_faults,
    without_labels,
)
from graphmill.formats.upload import MOST_NAMES_SHOWN, Upload, content_of, some_of, visible
from graphmill.program.descs import Kind, Model, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill_client.mxnet_files import FileFault, Graph, SparseArray, StoredArray, is_params, read_params, read_symbol
from graphmill_client.mxnet_files.open_sizes import with_sizes_filled

type Checkpoints = dict[str, dict[str, StoredArray]]  # by the name of the file


def read(name: str, upload: Upload) -> Model:
    with _naming(f"the MXNet symbol file {name!r} cannot be read"):
        graph = with_sizes_filled(without_labels(read_symbol(content_of(upload.files[name]))))
    checkpoints = _checkpoints(upload)
    stored, sources = _stored(graph, checkpoints)
    if missing := [each for each in expected_weights(graph) if each not in stored]:
        raise InvalidModel(
            f"{name!r} needs the weights {some_of(missing)}, {_why_missing(checkpoints, sources, upload)}"
        )
    if faults := shape_faults(graph, stored):
        raise InvalidModel(
            f"the weights in {some_of(sources)} do not fit {name!r}, so send the .params file that was saved with it: "
            + "; ".join(faults[:MOST_NAMES_SHOWN])
        )
    if packed := packed_weights(graph):
        raise InvalidModel(
            f"{name!r} takes {some_of(packed)} in intgemm's layout, which depends on the processor that wrote it: "
            "save the model with `intgemm_prepare_weight` in its graph"
        )
    declared, weights = input_declarations(graph, stored), dict[str, NDArray[Any]]()
    for key, array in stored.items():
        if isinstance(array, SparseArray):
            kind: Kind = "row_sparse" if array.indptr is None else "csr"
            declared[key] = VarDesc(key, array.dtype.name, array.shape, "parameter", kind=kind)
            parts = {"values": array.values, "indices": array.indices, "indptr": array.indptr}
            weights |= {f"{key}.{part}": each for part, each in parts.items() if each is not None}
        else:
            declared[key], weights[key] = VarDesc(key, array.dtype.name, array.shape, "parameter"), array
    return Model("mxnet", program_of(graph, declared), weights)


@contextlib.contextmanager
def _naming(start: str) -> Iterator[None]:
    try:
        yield
    except FileFault as fault:
        raise InvalidModel(f"{start}: {fault}") from fault


def _checkpoints(upload: Upload) -> Checkpoints:
    contents = {name: content for name, path in upload.files.items() if is_params(content := content_of(path))}
    checkpoints = {}
    for name in sorted({upload.files[name]: name for name in visible(contents)}.values()):
        with _naming(f"the .params file {name!r} is damaged or cut short, so send it again"):
            checkpoints[name] = read_params(contents[name])
    return checkpoints


def _stored(graph: Graph, checkpoints: Checkpoints) -> tuple[dict[str, StoredArray], list[str]]:
    """The graph's weights, and the files that gave any. A file of other arrays, such as a mean image, is clutter."""
    names = dict.fromkeys(graph.nodes[index].name for index in graph.variables)
    useful = {file: found for file, arrays in checkpoints.items() if (found := arrays.keys() & names.keys())}
    stored = {key: checkpoints[file][key] for file, found in useful.items() for key in sorted(found)}
    if len(stored) < sum(map(len, useful.values())):
        raise InvalidModel(f"the upload holds {len(useful)} checkpoints, so send only one of {some_of(list(useful))}")
    # A checkpoint made from an executor's arguments also holds the last batch.
    if "data" in stored and len(stored) == len(names):
        del stored["data"]
    return stored, list(useful)


def _why_missing(checkpoints: Checkpoints, sources: list[str], upload: Upload) -> str:
    if sources:
        return f"which {some_of(sources)} lacks: send the .params file that was saved with it"
    for file, arrays in checkpoints.items():
        found = f"but {file!r} holds {some_of(list(arrays)[:3]) or 'none'}"
        if any("." in key for key in arrays):
            return f"{found}, as Gluon's `save_parameters` names them: send both files that `net.export` writes"
        return f"{found}: send the .params file that was saved with it"
    contents = ((name, content_of(path)) for name, path in upload.files.items())
    causes = (f" ({name!r} {cause})" for name, each in contents if (cause := cause_of(each) or _if_packed(each)))
    return f"and the upload holds no .params file: send the one that was saved with it{next(causes, '')}"


def _if_packed(content: memoryview) -> str | None:
    return "is an archive, which is opened only if the symbol file is in it too" if is_packed(content) else None
