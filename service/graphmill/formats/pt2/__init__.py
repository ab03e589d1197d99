"""Reads the archives that `torch.export.save` writes, as the JSON and raw tensors that they are."""
