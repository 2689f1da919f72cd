"""The maximal margin hangs on a few rows; a soft margin does not."""

import matplotlib.pyplot as plt
import numpy as np

from widemargin import SVC
from widemargin.plot import decision_boundary

rng = np.random.default_rng(3)
y = np.repeat([0, 1], 20)
X = 0.55 * rng.normal(size=(40, 2)) + np.where(y[:, None], [1.4, 1], [-1.4, -1])
X_more, y_more = np.vstack([X, [-0.9, 0.9]]), np.append(y, 1)

panels = [
    ("hard margin", np.inf, X, y),
    ("one more row", np.inf, X_more, y_more),
    ("soft margin, C = 0.3", 0.3, X_more, y_more),
]
figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
for ax, (title, C, rows, labels) in zip(axes, panels, strict=True):
    model = SVC(C=C, kernel="linear").fit(rows, labels)
    decision_boundary(model, rows, labels, ax=ax, legend=ax is axes[-1])
    ax.set_title(f"{title}: M = {model.margin_:.2f}")
plt.show()
