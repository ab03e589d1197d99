"""The `ai.onnx.ml` domain: trees, linear models, support vector machines and preprocessing."""
