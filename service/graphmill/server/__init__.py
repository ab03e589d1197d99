"""The front end: one set of handlers, which `rest` and `grpc` translate for. No torch."""
