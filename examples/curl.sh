#!/bin/sh
# Checks a program, stores it and calls it, with curl alone.
set -eu
url=${1:-http://127.0.0.1:8000}
program='{"inputs": ["x"], "outputs": ["y"], "blocks": [{
  "vars": [{"name": "x", "dtype": "float32", "shape": [-1, 2]},
           {"name": "w", "dtype": "float32", "shape": [2, 2], "data": [[1, -2], [3, 4]]}],
  "ops": [{"type": "matmul", "inputs": ["x", "w"], "outputs": ["h"]},
          {"type": "relu", "inputs": ["h"], "outputs": ["y"]}]}]}'
inputs='[{"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [[1, 0], [1, 1]]}]'

post() {
  curl --silent --show-error --fail-with-body --header 'Content-Type: application/json' --data "$2" "$url$1"
  echo
}

post /v1/check "{\"program\": $program}"
post /v1/run "{\"program\": $program, \"inputs\": $inputs}"
post /v1/models/example-curl "$program"
post /v2/models/example-curl/infer "{\"inputs\": $inputs}"
