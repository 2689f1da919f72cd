"""Saving and loading fitted estimators."""

import operator
from dataclasses import replace
from typing import Any

from widemargin.core.model import Model
from widemargin.core.sparse import Csr
from widemargin.estimators.storage import from_stored, to_stored
from widemargin.io.libsvm_model import refuse
from widemargin.io.models import blaming, read_model, write_model
from widemargin.io.streams import File, file_name

# A LIBSVM model's support vectors become a dense array if they fill this share of it.
_DENSE_SHARE = 1 / 4


def save(model: Any, path: File, format: str = "widemargin", *, first_index: int = 0) -> None:
    """Write a fitted estimator to a file that holds no code.

    Parameters
    ----------
    model : fitted estimator
        One of widemargin's, or a pipeline that `load` returned.
    path : path, "-" or binary file
        A path is written atomically, and compressed if it ends in .gz, .bz2 or .xz.
    format : {"widemargin", "libsvm"}
        The first keeps the whole estimator. The second is the text that `svm-predict` reads.
    first_index : {0, 1}
        In LIBSVM's format, the index of column 0. It must be that of the data files: 0 by default
        for both `save_data` and scikit-learn's `dump_svmlight_file`.

    Raises
    ------
    ValueError, TypeError
        If the format cannot hold the model. The file is then left as it was.
    """
    stored = to_stored(model)
    assert stored.estimator is not None
    breaks_ties = stored.model.n_classes > 2 and stored.estimator["parameters"].get("break_ties")
    if format == "libsvm" and breaks_ties:
        refuse("break_ties=True")
    write_model(path, stored, format, first_index=first_index, keep_width=True)


def load(path: File, *, n_features: int | None = None, first_index: int = 0) -> Any:
    """Read a model in widemargin's format or LIBSVM's, without running any code from the file.

    Parameters
    ----------
    path : path, "-" or binary file
        A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The number of columns of the data, which LIBSVM does not record. By default, just enough
        for the highest index in the file.
    first_index : {0, 1}
        In LIBSVM's format, the index that stands for column 0, as in `load_data`. It is 1 for a
        model trained on a file that counts from 1, if the arrays have no empty first column.

    Returns
    -------
    fitted estimator
        A model from `widemargin tune` comes as a pipeline that scales the rows first.

    Raises
    ------
    widemargin.io.FormatError
        If the file is truncated, inconsistent or from a newer release.
    """
    stored = read_model(path, first_index=first_index)
    model = stored.model
    if n_features is not None and operator.index(n_features) != model.training_shape[1]:
        if stored.estimator is not None:
            raise ValueError(
                f"The model was fitted on {model.training_shape[1]} features, not {n_features}."
            )
        model = model.with_width(operator.index(n_features))
    if stored.estimator is None and model.report is None:
        model = _dense_if_full(model)
    with blaming(file_name(path)):
        return from_stored(replace(stored, model=model))


def _dense_if_full(model: Model) -> Model:
    vectors = model.support_vectors
    if isinstance(vectors, Csr):
        size = vectors.shape[0] * vectors.shape[1]
        if len(vectors.data) >= _DENSE_SHARE * size > 0:
            return replace(model, support_vectors=vectors.toarray())
    return model
