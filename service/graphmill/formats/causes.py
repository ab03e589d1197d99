"""Says what a file is when it is not what the uploader took it for."""

import re

from graphmill.formats.recognizing import is_paddle_weights, is_safetensors, is_truncated_onnx, zip_holds

_EXPORT = "export the model to ONNX"
HOW_TO_EXPORT = (
    "run `program = torch.export.export(model.eval(), example_inputs)` and "
    "`torch.export.save(program, 'model.pt2')` with torch 2.9 or later, and send that file"
)
_PYTORCH = f"is a PyTorch file made with pickle, which can run code and is never loaded: {HOW_TO_EXPORT}"
OLD_PT2 = f"is a .pt2 file of torch 2.8 or older, whose weights are pickles and are never loaded: {HOW_TO_EXPORT}"
_BY_ZIP_ENTRY = (
    (
        r"[^/]+/constants\.pkl",
        f"is TorchScript, which is code and is never loaded: on the Python module, {HOW_TO_EXPORT}",
    ),
    (r"[^/]+/data\.pkl", _PYTORCH),
    (r"serialized_exported_program\.json", OLD_PT2),
)
_BY_START = (
    (rb"\Z", "is empty"),
    (rb"pt2\Z", "is from a .pt2 file that was unpacked: send the file as it was saved"),
    (rb"version https://git-lfs", "is a Git LFS pointer, not the file that it stands for: run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", "is an HTML page: its download probably failed"),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|Error>)", "is an XML document: its download may have failed"),
    (rb"(?s)PK\x03\x04.{26}[^/\0]{1,255}/data\.pklFB", _PYTORCH),
    (
        rb"(?s)PK\x03\x04.{26}[^/\0]{1,255}/data/weights/[\w.]+FB",
        "starts like a .pt2 file, but is damaged or cut short",
    ),
    (rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", _PYTORCH),
    (
        rb"\x80([\x02\x03][c}\](]|[\x04\x05]\x95)",
        f"is a Python pickle, which can run code and is never loaded: {_EXPORT}",
    ),
    (rb"(?s).{4}ORTM", "is in ONNX Runtime's own .ort format: send the .onnx file that it was made from"),
    (rb"(?s).{4}TFL3", f"is a TensorFlow Lite model: {_EXPORT}"),
    (rb"\x89HDF", f"is an HDF5 (Keras) file: {_EXPORT}"),
    (rb"\x12\x01\0{14}", "holds MXNet weights but no graph: send it with its symbol file, such as model-symbol.json"),
    (rb"GGUF", f"is a GGUF file: {_EXPORT}"),
    (rb"\x93NUMPY", "is a NumPy array, with no graph"),
    (rb"7z\xbc\xaf|Rar!\x1a", "is a 7z or RAR archive: use zip or tar"),
    (rb"\xff\xfe\{\0|\xfe\xff\0\{", "is JSON in UTF-16: save it as UTF-8"),
    (rb"[\w./~ -]{1,255}\.[a-zA-Z]\w{1,11}\Z", "is only the name of a file: with curl, put @ before the name"),
    (rb"\x08[^\0\r\n]{48,}\Z", "looks like ONNX without its newline bytes: with curl, use --data-binary and not -d"),
)


def cause_of(content: memoryview) -> str | None:
    """Words that follow the file's name, if it is of a kind that is known not to hold a model."""
    if is_safetensors(content):
        return "holds weights but no graph: send it with the program that uses it"
    if is_paddle_weights(content):
        return "holds Paddle weights but no graph: send it with its .pdmodel, .json or __model__ file"
    for name, cause in _BY_ZIP_ENTRY:
        if zip_holds(content, name):
            return cause
    for pattern, cause in _BY_START:
        if re.match(pattern, content[:1024]):
            return cause
    if is_truncated_onnx(content):
        return f"starts like an ONNX model, but is cut short at {len(content)} bytes"
    return None
