"""The handlers over gRPC."""
