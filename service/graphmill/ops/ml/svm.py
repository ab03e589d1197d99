"""Support vector machines, as libsvm lays them out. Kernels are computed in float64, where their sums may cancel."""

from typing import Annotated, Literal

import msgspec
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import data_is_hidden, expect, expect_values
from graphmill.ops.ml.linear import Affine, as_matrix
from graphmill.ops.ml.scores import Classification, Transform, as_rows, both_classes, transformed_columns
from graphmill.ops.registry import ml
from graphmill.ops.schema import EMPTY, Floats, Ints
from graphmill.ops.tables import Choices, Table, expect_below, expect_length, one_of
from graphmill.ops.values import Strings

type KernelType = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]

# libsvm's own constants for coupling. Its answer depends on where it stops, so they are part of the model.
MAX_ROUNDS = 100
TOLERANCE = 0.005
LEAST_PROBABILITY = 1e-7
# A trace holds a fixed number of rounds. A request that needs more goes to the interpreter.
TRACED_ROUNDS = 5
MAX_TRACED_CLASSES = 12
_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Kernel:
    """How like each support vector a row is."""

    def __init__(self, kind: KernelType, parameters: Floats, vectors: Floats) -> None:
        if parameters.size:
            expect_length(3, kernel_params=parameters)
        self.gamma, shift, self.degree = parameters.tolist() or [0.0] * 3
        self.kind, self.features = kind, vectors.shape[1]
        if kind == "RBF":
            weights, bias = 2 * self.gamma * vectors, -self.gamma * (vectors**2).sum(1)
        elif kind == "LINEAR":
            weights, bias = vectors, np.zeros(len(vectors))
        else:
            weights, bias = self.gamma * vectors, np.full(len(vectors), shift)
        self.weights, self.bias = Table(weights), Table(bias)

    def __call__(self, x: Tensor) -> Tensor:
        x = as_rows(x, self.features).float().double()
        if self.kind == "RBF":
            x = x.clamp(-_FLOAT32_MAX, _FLOAT32_MAX)  # an infinity is far from every vector, and must not give NaN
        products = F.linear(x, self.weights.beside(x), self.bias.beside(x))
        if self.kind == "RBF":
            return torch.exp(products - self.gamma * x.square().sum(1, keepdim=True))
        if self.kind == "POLY":
            return torch.pow(products, self.degree)
        return products.tanh() if self.kind == "SIGMOID" else products


@ml.op()
class SVMRegressor:
    """A weighted sum of kernels, or of features if there are no support vectors. With `one_class`, its sign."""

    def __init__(
        self,
        *,
        coefficients: Floats,
        rho: Floats,
        n_supports: Annotated[int, msgspec.Meta(ge=0)] = 0,
        support_vectors: Floats = EMPTY,
        kernel_type: KernelType = "LINEAR",
        kernel_params: Floats = EMPTY,
        one_class: bool = False,
        post_transform: Transform = "NONE",
    ) -> None:
        expect_length(1, rho=rho)
        self.kernel, self.one_class, self.transform = None, one_class, post_transform
        if n_supports:
            expect_length(n_supports, coefficients=coefficients)
            self.kernel = Kernel(kernel_type, kernel_params, as_matrix(n_supports, support_vectors=support_vectors))
        self.weights, self.rho = Table(as_matrix(1, coefficients=coefficients)), Table(rho)

    def __call__(self, X: Tensor) -> Tensor:
        weights = self.weights.beside(X)
        terms = self.kernel(X) if self.kernel else as_rows(X, weights.shape[1]).double()
        score = F.linear(terms, weights, self.rho.beside(X)).float()
        return (score > 0).float() * 2 - 1 if self.one_class else transformed_columns(score, self.transform)


@ml.op()
class SVMClassifier:
    """The class that wins most of its duels, and the duels' scores or, given `prob_a`, each class's probability."""

    def __init__(
        self,
        *,
        coefficients: Floats,
        rho: Floats,
        classlabels_ints: Ints = EMPTY,
        classlabels_strings: Strings = EMPTY,
        vectors_per_class: Ints = EMPTY,
        support_vectors: Floats = EMPTY,
        kernel_type: KernelType = "LINEAR",
        kernel_params: Floats = EMPTY,
        prob_a: Floats = EMPTY,
        prob_b: Floats = EMPTY,
        post_transform: Transform = "NONE",
    ) -> None:
        self.labels = Choices(one_of(classlabels_ints=classlabels_ints, classlabels_strings=classlabels_strings))
        self.transform, classes = post_transform, len(self.labels)
        self.model: Duels | Affine
        if vectors_per_class.any():
            expect_length(classes, vectors_per_class=vectors_per_class)
            expect_below(len(support_vectors) + 1, vectors_per_class=vectors_per_class)
            vectors = as_matrix(int(vectors_per_class.sum()), support_vectors=support_vectors)
            self.model = Duels(Kernel(kernel_type, kernel_params, vectors), vectors_per_class, coefficients, rho)
            if prob_a.size or prob_b.size:
                expect_length(len(rho), prob_a=prob_a, prob_b=prob_b)
        else:
            expect(rho.size > 0, "a value in 'rho'", "none")
            self.model = Affine(as_matrix(classes, coefficients=coefficients), np.full(classes, rho[0]))
            # Between two classes, ONNX Runtime takes a best score above this for the second, whichever has it.
            self.second_above = float(np.nextafter(np.float32(0.5), 0)) if (coefficients >= 0).all() else 0.0
        self.slopes, self.shifts = Table(-prob_a), Table(-prob_b)

    def __call__(self, X: Tensor) -> Classification:
        scores = self.model(X)
        if isinstance(self.model, Affine):
            best = scores.argmax(1)
            if len(self.labels) == 2 and not self.slopes:
                best = torch.where(scores.amax(1) > self.second_above, 1, best)
        else:
            best = self.model.by_class((scores > 0).float()).sum(2).argmax(1)
            if self.slopes:
                chances = (scores * self.slopes.beside(X) + self.shifts.beside(X)).sigmoid()
                scores = coupled(self.model.by_class(chances.clamp(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)))
            elif len(self.labels) == 2:
                scores = both_classes(scores.float(), self.transform, is_probability=self.transform != "NONE")
                return self.labels[best], scores
        return self.labels[best], transformed_columns(scores.float(), self.transform)


class Duels:
    """A score for each pair of classes, positive if the first wins. Only those two classes' vectors count in it."""

    def __init__(self, kernel: Kernel, counts: Ints, coefficients: Floats, rho: Floats) -> None:
        classes = len(counts)
        expect(classes > 1, "two classes or more", classes)
        expect_length(classes * (classes - 1) // 2, rho=rho)
        expect_length((classes - 1) * int(counts.sum()), coefficients=coefficients)
        self.kernel, self.counts, self.rho, self.classes = kernel, counts.tolist(), Table(rho), classes
        # A class's vectors have a row of coefficients against each of the other classes.
        self.blocks = [Table(each) for each in np.split(coefficients.reshape(classes - 1, -1), counts.cumsum()[:-1], 1)]
        first, second = np.triu_indices(classes, 1)
        self.of_first, self.of_second = Table(first * (classes - 1) + second - 1), Table(second * (classes - 1) + first)
        places = np.full((classes, classes), 2 * len(rho))
        places[first, second], places[second, first] = np.arange(2 * len(rho)).reshape(2, -1)
        self.places = Table(places.ravel())

    def __call__(self, x: Tensor) -> Tensor:
        kernels = self.kernel(x).split(self.counts, 1)
        sums = torch.cat([F.linear(each, block.beside(x)) for each, block in zip(kernels, self.blocks, strict=True)], 1)
        first, second = (sums.index_select(1, columns.beside(x)) for columns in (self.of_first, self.of_second))
        return first + second + self.rho.beside(x)

    def by_class(self, wins: Tensor) -> Tensor:
        """From how far each pair's first class wins, to a matrix per row: how far class i wins against class j."""
        listed = torch.cat([wins, 1 - wins, torch.zeros_like(wins[:, :1])], 1)
        return torch.unflatten(listed.index_select(1, self.places.beside(wins)), 1, (self.classes, self.classes))


def coupled(wins: Tensor) -> Tensor:
    """Class probabilities p from pairwise ones: Wu, Lin and Weng's coordinate descent on p'Qp, with libsvm's stop."""
    classes, losses = wins.shape[1], wins.transpose(1, 2)
    diagonal = losses.square().sum(2)
    q = diagonal.unsqueeze(2) * torch.eye(classes, dtype=wins.dtype, device=wins.device) - wins * losses
    p = torch.full_like(diagonal, 1 / classes)
    is_traced = data_is_hidden() and classes <= MAX_TRACED_CLASSES
    for done in range(MAX_ROUNDS):
        slope = (q * p.unsqueeze(1)).sum(2)
        loss = (slope * p).sum(1, keepdim=True)
        unsettled = (slope - loss).abs().amax(1, keepdim=True) >= TOLERANCE / classes
        if is_traced and done == TRACED_ROUNDS:
            return expect_values(p, ~unsettled, lambda: "probabilities that have settled")
        if not is_traced and not unsettled.any():
            break
        # Rather than scale p to a sum of one after each step, this keeps its sum.
        steps, total = [], torch.ones_like(loss)
        for at, (row, curvature) in enumerate(zip(q.unbind(1), diagonal.split(1, 1), strict=True)):
            own = slope[:, at : at + 1]
            steps.append(step := (loss / total - own) / curvature)
            loss, slope, total = loss + step * (step * curvature + 2 * own), slope + step * row, total + step
        p = torch.where(unsettled, (p + torch.cat(steps, 1)) / total, p)
    return p
