"""Finds the kind, dtype and shape of each variable, op by op on fake tensors."""
