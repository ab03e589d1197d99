"""The type that sums and statistics are kept in."""

import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype in (torch.float32, torch.float64) else x.float()
