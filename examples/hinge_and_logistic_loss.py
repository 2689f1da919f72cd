"""The support vector classifier and ridge logistic regression differ only in their loss."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

from widemargin import SVC
from widemargin.plot import decision_boundary

rng = np.random.default_rng(0)
y = np.repeat([0, 1], 60)
X = rng.normal(size=(120, 2)) + np.where(y[:, None], [1, 0.7], [-1, -0.7])

# Both minimise ½‖β‖² + C Σ loss(y f(x)).
hinge = SVC(C=1, kernel="linear", probability=True, random_state=0).fit(X, y)
logistic = LogisticRegression().fit(X, y)

figure, (losses, boundaries, chances) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
margins = np.linspace(-3, 3, 121)
losses.plot(margins, np.maximum(0, 1 - margins), color="0.15", label="hinge")
losses.plot(margins, np.logaddexp(0, -margins), color="C2", label="logistic")
losses.set(title="losses", xlabel="y f(x)")
losses.legend()

decision_boundary(hinge, X, y, ax=boundaries, legend=False)
(b1, b2), b0 = logistic.coef_[0], logistic.intercept_[0]
boundaries.axline((0, -b0 / b2), slope=-b1 / b2, color="C2", linewidth=2)
boundaries.set_title("boundaries")

chances.plot([0, 1], [0, 1], color="0.7", zorder=0)
chances.scatter(logistic.predict_proba(X)[:, 1], hinge.predict_proba(X)[:, 1], s=12)
chances.set(title="probabilities", xlabel="logistic regression", ylabel="Platt scaling")
plt.show()
