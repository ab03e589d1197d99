"""The ops of ONNX's default domain, under their own names and defaults."""
