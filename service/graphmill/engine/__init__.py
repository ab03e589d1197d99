"""Binds, interprets, traces, compiles and batches programs. It knows no sockets and no file formats."""
