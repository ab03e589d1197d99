"""torch's thread count, which each thread has for itself."""

import torch


def use_threads(count: int) -> None:
    # A thread's first use of torch resets its count to the last one that any thread set, so that goes first.
    torch.get_num_threads()
    torch.set_num_threads(count)
