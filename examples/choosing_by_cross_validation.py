"""Choosing the kernel, C and γ by cross-validation."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

from widemargin import SVCCV
from widemargin.plot import cv_surface, decision_boundary

X, y = make_moons(200, noise=0.25, random_state=0)
search = SVCCV(kernels=["linear", "poly", "rbf"], degree=2, coef0=1).fit(X, y)
print(search.best_params_, f"accuracy {search.best_score_:.3f}")

figure, (surface, boundary) = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
cv_surface(search, ax=surface)
decision_boundary(search, X, y, ax=boundary)
boundary.set_title("the refitted model")
plt.show()
