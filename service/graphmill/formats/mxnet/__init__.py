"""Reads an MXNet symbol file, with the .params file that belongs to it."""
