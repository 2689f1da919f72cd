"""Applying a stored model to the rows of a data file."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from widemargin.cli.bar import progress_on_terminal
from widemargin.core import Csr, Model
from widemargin.core.confidence import normal_probabilities
from widemargin.core.inputs import Floats, Rows
from widemargin.core.probability import class_probabilities
from widemargin.core.stored import StoredModel
from widemargin.io.precomputed import kernel_columns

# Rows go through in blocks, as scaling may make them dense. This many keep all the threads busy.
_BLOCK_ROWS = 4096


def has_probabilities(stored: StoredModel) -> bool:
    estimates = (stored.model.prob_a, stored.sigma, stored.density_marks)
    return any(estimate is not None for estimate in estimates)


def predict_rows(
    stored: StoredModel, X: Csr, args: Namespace, file: str, probabilities: bool = False
) -> Floats:
    """A column of predictions and then, if asked for, one of probabilities for each label."""
    model, n_rows = stored.model.in_label_order, X.shape[0]
    precomputed, serials = model.kernel.name == "precomputed", model.support + 1
    if precomputed:
        # Only the support vectors' columns are read, so the model is renumbered to match.
        count = len(serials)
        model = replace(
            model, support=np.arange(count, dtype=np.int32), training_shape=(max(1, count),) * 2
        )
    else:
        model = model.with_width(max(X.shape[1], model.training_shape[1]))
        X = replace(X, shape=(n_rows, model.training_shape[1]))

    blocks = []
    with progress_on_terminal(args, "Predicting", "rows") as progress:
        for start in range(0, n_rows, _BLOCK_ROWS):
            part = X[start : start + _BLOCK_ROWS]
            rows: Rows = part if stored.scaling is None else stored.scaling.apply(part)
            if precomputed:
                rows = kernel_columns(part, serials if count else np.zeros(1, int), file)
            if probabilities:
                blocks.append(_with_probabilities(model, stored.density_marks, rows, args.threads))
            else:
                blocks.append(model.predict(rows, args.threads)[:, np.newaxis])
            if progress:
                progress(start + rows.shape[0], n_rows, np.inf)
    return np.concatenate(blocks, dtype=np.float64)


def _with_probabilities(
    model: Model, marks: Floats | None, rows: Rows, threads: int | None
) -> Floats:
    if marks is not None:
        normal = normal_probabilities(model.decision_values(rows, threads)[:, 0], marks)
        return np.column_stack([model.predict(rows, threads), normal, 1 - normal])
    assert model.classes is not None
    if model.n_classes == 1:
        table = np.ones((rows.shape[0], 1))
    else:
        table = class_probabilities(model, rows, threads)
    return np.column_stack([model.classes[table.argmax(axis=1)], table])
