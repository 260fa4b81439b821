"""A multi-layer perceptron on the linear model's inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import floor, log10
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from widebench.models.estimators.early_stopping import Patience, SteppedLearner
from widebench.models.estimators.scaling import SkewAwareScaler
from widebench.models.forms import Affine, Chain, Form, Relu, Softmax
from widebench.models.neural.seeding import seeded
from widebench.models.spec import Device


def batch_size(rows: int) -> int:
    """Return 16 below 100 rows, doubling with each factor of ten, up to 512."""
    return min(2 ** (3 + floor(log10(rows))), 512)


@dataclass
class Perceptron(SteppedLearner):
    classes: int
    seed: int
    device: Device
    layers: int
    width: int
    dropout: float
    learning_rate: float
    weight_decay: float
    steps_name = "epochs"

    def patience(self, rows: int) -> Patience:
        # On a small holdout macro-F1 stands still for long, while the network goes on improving.
        return Patience(least=0, growth=0.5, takes_last_tie=True)

    def best_round(self, X: NDArray, y: NDArray, holdout: NDArray, most_rounds: int) -> int:
        with seeded(self.seed):
            return super().best_round(X, y, holdout, most_rounds)

    def rounds(self, X: NDArray, y: NDArray, X_holdout: NDArray) -> Iterator[NDArray]:
        inputs = self._fit_inputs(X)
        holdout = self._inputs(X_holdout)
        return (self._outputs(holdout) for _ in self._epochs(inputs, y))

    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None:
        with seeded(self.seed):
            list(islice(self._epochs(self._fit_inputs(X), y), rounds))

    def predict(self, X: NDArray) -> NDArray:
        return self._outputs(self._inputs(X))

    def form(self) -> Form:
        steps = [self._scaler.form()]
        for layer in self._network:
            if isinstance(layer, nn.Linear):
                steps.append(Affine(layer.weight.detach().cpu().numpy().T, layer.bias.detach().cpu().numpy()))
            elif isinstance(layer, nn.ReLU):
                steps.append(Relu())
        return Chain((*steps, Softmax()) if self.classes else tuple(steps))

    def _fit_inputs(self, X: NDArray) -> Any:
        self._scaler = SkewAwareScaler().fit(X)
        return self._inputs(X)

    def _inputs(self, X: NDArray) -> Any:
        return torch.tensor(self._scaler.transform(X), dtype=torch.float32, device=self.device)

    def _epochs(self, inputs: Any, y: NDArray) -> Iterator[None]:
        self._network = self._new_network(inputs.shape[1]).to(self.device)
        targets = torch.tensor(y if self.classes else y[:, None].astype(np.float32), device=self.device)
        loss = nn.CrossEntropyLoss() if self.classes else nn.L1Loss()
        optimizer = torch.optim.Adam(
            self._network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        while True:
            self._network.train()
            for batch in torch.randperm(len(y)).split(batch_size(len(y))):
                optimizer.zero_grad()
                loss(self._network(inputs[batch]), targets[batch]).backward()
                optimizer.step()
            yield

    def _new_network(self, columns: int) -> Any:
        parts = [nn.Linear(columns, self.width), nn.ReLU()]
        for _ in range(self.layers - 1):
            parts += [nn.Dropout(self.dropout), nn.Linear(self.width, self.width), nn.ReLU()]
        return nn.Sequential(*parts, nn.Linear(self.width, self.classes or 1))

    def _outputs(self, inputs: Any) -> NDArray:
        with torch.no_grad():
            outputs = self._network.eval()(inputs).cpu().double()
        return (outputs.softmax(1) if self.classes else outputs[:, 0]).numpy()
