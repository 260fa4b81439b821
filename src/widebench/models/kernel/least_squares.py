"""A least-squares support-vector machine, which is ridge on a kernel (Suykens and Vandewalle, 1999)."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.products import products_of, scaled
from widebench.models.forms import Affine, Chain, Kernel
from widebench.models.forms.kernels import squared_distances
from widebench.models.linear.axes import axes_of_kernel, precision_for
from widebench.models.linear.ridge import ridge_on

_WIDTHS = (1.0, 0.3)  # of the radial kernel, as shares of the mean squared distance
_NO_SCORER = Affine(np.empty((0, 0)), np.empty(0))


class LeastSquaresSvm(Formed):
    """Has Tanimoto's kernel for sparse bits, and else a radial one. Covariates enter beside it, as linear terms."""

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        products = products_of(X, rows)
        landmarks = rows.features if products.is_whole else rows.features[products.landmarks]
        squares = products.squares[products.landmarks]
        precision = precision_for(len(squares))
        values, every, some = (
            part.astype(precision, copy=False) for part in (products.values, products.squares, squares)
        )
        distances = squared_distances(values, every, some)
        mean = float(distances.mean(dtype=float)) or 1.0
        if rows.scaling.has_bits:
            centres = rows.scaling.centres[self.n_covariates :]
            kernels = [Kernel("tanimoto", landmarks, squares, _NO_SCORER, centres=centres)]
        else:
            widths = _WIDTHS[:1] if self.task == "survival" else _WIDTHS  # each Cox path costs many fits
            kernels = [Kernel("radial", landmarks, squares, _NO_SCORER, width * mean) for width in widths]
        fits = []
        for kernel in kernels:
            axes = axes_of_kernel(rows.covariates, kernel.similarities(distances, rows.features), products.landmarks)
            fits.append((ridge_on(axes, self.task, y, groups, self.seed), kernel))
            del axes  # before the next are made, as they are most of the memory
        best, kernel = min(fits, key=lambda pair: pair[0].loss)
        self.form_ = Chain((rows.scaling.form(), replace(kernel, scorer=best.scorer), best.link))
        if rows.scaling.has_bits:
            self.settings_ = {"kernel": "Tanimoto", **best.settings}
        else:
            self.settings_ = {"kernel": "radial", **best.settings, "width": round(kernel.width / mean, 6)}
        return self
