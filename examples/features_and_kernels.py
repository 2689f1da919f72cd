"""Curved boundaries, from explicit quadratic features and from kernels."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from widemargin import SVC
from widemargin.plot import decision_boundary

# One class lies in a tilted ellipse, which takes the cross term x₁x₂ to describe.
rng = np.random.default_rng(1)
X = rng.uniform(-2, 2, size=(120, 2))
y = (X[:, 0] ** 2 + X[:, 1] ** 2 - 1.4 * X.prod(axis=1) + 0.2 * rng.normal(size=120) < 1.2) * 1

squares = FunctionTransformer(lambda rows: np.hstack([rows, rows**2]))
models = {
    "linear": SVC(kernel="linear", class_weight="balanced"),
    "features: squares": make_pipeline(squares, SVC(kernel="linear")),
    "features: squares and cross term": make_pipeline(PolynomialFeatures(2), SVC(kernel="linear")),
    "kernel: poly, degree 2": SVC(kernel="poly", degree=2, gamma=1, coef0=1),
    "kernel: rbf": SVC(kernel="rbf", gamma=0.5, C=10),
    "kernel: laplacian": SVC(kernel="laplacian", gamma=0.5, C=10),
}
figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
for ax, (title, model) in zip(axes.flat, models.items(), strict=True):
    decision_boundary(model.fit(X, y), X, y, ax=ax, legend=ax is axes[0, -1])
    ax.set_title(title)
plt.show()
