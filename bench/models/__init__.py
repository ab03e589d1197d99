"""Public models for the benchmarks and the slow tests. Each module here but `sources` lists some as `MODELS`."""

import importlib
import pkgutil

from bench.models.sources import PublicModel

MODELS: dict[str, PublicModel] = {
    model.name: model
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for model in getattr(importlib.import_module(module.name), "MODELS", ())
}
