"""The ops of `torch.export`: those of ATen that are on the allow-list, and the few that it has beside them."""
