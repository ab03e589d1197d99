"""ONNX models. Only the modules in this package import the onnx library."""
