"""OpenAPI for the bodies that routes read and write themselves, which FastAPI cannot see."""

from typing import Any, TypedDict

import msgspec
from fastapi import FastAPI

from graphmill_client.wire.http_bodies import JSON_LENGTH_HEADER, InferReply, InferRequest, RunRequest


class Error(TypedDict):
    error: str


ERRORS: dict[int | str, dict[str, Any]] = {"default": {"model": Error, "description": "What went wrong"}}

(_INFER, _RUN, _REPLY), _COMPONENTS = msgspec.json.schema_components(
    [InferRequest, RunRequest, InferReply], ref_template="#/components/schemas/{name}"
)
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_EXAMPLE_INPUTS = [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]}]
_EXAMPLE_PROGRAM = {
    "inputs": ["x"],
    "outputs": ["y"],
    "blocks": [
        {
            "vars": [{"name": "x", "dtype": "float32", "shape": [-1, 2]}],
            "ops": [{"type": "scale", "inputs": ["x"], "outputs": ["y"], "attrs": {"scale": 0.5}}],
        }
    ],
}


def json_body(example: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}, "example": example}}}}


def _inference(schema: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    binary = {"application/octet-stream": {"schema": _FILE}}
    length = {
        "name": JSON_LENGTH_HEADER,
        "in": "header",
        "schema": {"type": "integer"},
        "description": "The length of the JSON, when binary tensors follow it.",
    }
    return {
        "parameters": [length],
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": schema, "example": example}, **binary},
        },
        "responses": {"200": {"content": {"application/json": {"schema": _REPLY}, **binary}}},
    }


INFER = _inference(_INFER, {"inputs": _EXAMPLE_INPUTS})
RUN = _inference(_RUN, {"program": _EXAMPLE_PROGRAM, "inputs": _EXAMPLE_INPUTS})
CHECK = json_body({"program": _EXAMPLE_PROGRAM})
_FORM = {"files": {"type": "array", "items": _FILE}, "options": {"type": "string", "example": '{"devices": []}'}}
UPLOAD = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {"schema": {"type": "object", "required": ["files"], "properties": _FORM}},
            "application/octet-stream": {"schema": _FILE},
            "application/json": {"schema": {"type": "object"}, "example": _EXAMPLE_PROGRAM},
        },
    }
}


def add_components(app: FastAPI) -> None:
    """Makes the document, on first use, with the schemas that the bodies above refer to."""
    generate = app.openapi

    def complete() -> dict[str, Any]:
        document = generate()
        document["components"]["schemas"] |= _COMPONENTS
        return document

    app.openapi = complete  # type: ignore[method-assign]
