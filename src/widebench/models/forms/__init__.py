"""Fitted models as plain arrays, which predict without any model library and outlast the code that fitted them."""

from widebench.models.forms.columns import Clip, Fill, Logs, NormalScores, Ranks, Scale, Slopes, Take
from widebench.models.forms.curves import Curves
from widebench.models.forms.form import Chain, Foreign, Form, Mean, Sum, from_data, to_data
from widebench.models.forms.formula import Formula
from widebench.models.forms.kernels import Kernel, Neighbours
from widebench.models.forms.predictor import Predictor
from widebench.models.forms.scores import Affine, Constant, EventRatio, Relu, Rounded, Shares, Softmax, Votes
from widebench.models.forms.trees import Trees

__all__ = [
    "Affine",
    "Chain",
    "Clip",
    "Constant",
    "Curves",
    "EventRatio",
    "Fill",
    "Foreign",
    "Form",
    "Formula",
    "Kernel",
    "Logs",
    "Mean",
    "Neighbours",
    "NormalScores",
    "Predictor",
    "Ranks",
    "Relu",
    "Rounded",
    "Scale",
    "Shares",
    "Slopes",
    "Softmax",
    "Sum",
    "Take",
    "Trees",
    "Votes",
    "from_data",
    "to_data",
]
