"""A larger budget for slack buys a wider margin, which rests on more rows."""

import matplotlib.pyplot as plt
import numpy as np

from widemargin import BudgetSVC
from widemargin.plot import decision_boundary

rng = np.random.default_rng(0)
y = np.repeat([0, 1], 25)
X = 0.8 * rng.normal(size=(50, 2)) + np.where(y[:, None], [0.8, 0.6], [-0.8, -0.6])

figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
for ax, budget in zip(axes, [15.5, 20, 30], strict=True):
    model = BudgetSVC(budget=budget, kernel="linear").fit(X, y)
    decision_boundary(model, X, y, ax=ax, legend=ax is axes[-1])
    ax.set_title(f"B = {budget}: M = {model.margin_:.2f}, C = {model.C_:.2g}")
plt.show()
