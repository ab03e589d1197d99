"""A module that older versions of torch have saved. To add one, run this file with it: it needs nothing but torch."""

import math
from pathlib import Path

import torch

FOLDER = Path(__file__).parents[1] / "formats/older_exports"


class Sampler(torch.nn.Module):
    """Has some of each thing that an archive spells in its own way."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(16.0).view(4, 4).t() / 8)
        self.constant = torch.arange(4.0).bfloat16()
        self.register_buffer("seen", torch.tensor(0))

    def forward(self, x):
        assert x.shape[0] % 2 == 0
        self.seen += x.shape[0]
        with torch.no_grad():
            y = x @ self.weight + self.constant
        y[::2, 1:].masked_fill_(x[1::2, 1:] > 0, -math.inf)
        branched = torch.cond(x.sum() > 0, lambda a: a * a.shape[0], lambda a: a.cos(), (x,))
        return {"y": y, "rest": [branched * self.seen, x[x > 0] * x.max().item()]}


if __name__ == "__main__":
    program = torch.export.export(Sampler(), (torch.ones(6, 4),), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    for graph in program.graph_module.modules():
        for node in graph.graph.nodes:
            node.meta.pop("stack_trace", None)  # it has this machine's paths
    torch.export.save(program, FOLDER / f"torch-{torch.__version__.partition('+')[0]}.pt2")
