"""Between fitted estimators and the plain `StoredModel` that files hold."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin import estimators
from widemargin.core.state import State
from widemargin.core.stored import StoredModel
from widemargin.estimators.base import BaseSVM
from widemargin.estimators.scaler import RangeScaler

# Splitters whose attributes are their constructor's arguments, and so are plain values.
_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "TimeSeriesSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "PredefinedSplit"),
    *("LeaveOneOut", "LeavePOut", "LeaveOneGroupOut", "LeavePGroupsOut"),
)
# Attributes that have entries of their own in a stored model.
_OF_INPUT = ("n_features_in_", "feature_names_in_")
_HELD_APART = (*_OF_INPUT, "_libsvm_extras", "best_estimator_")
_TWISTER_WORDS = 624


def estimator_classes() -> dict[str, Any]:
    """The only classes that a file can name."""
    exported = {name: getattr(estimators, name) for name in estimators.__all__}
    return {
        name: cls
        for name, cls in exported.items()
        if isinstance(cls, type) and issubclass(cls, BaseEstimator) and not name.startswith("Base")
    }


def is_storable(model: Any) -> bool:
    """Whether this is one of our estimators, alone or after a `RangeScaler`."""
    if type(model) is Pipeline and len(model) == 2 and type(model[0]) is RangeScaler:
        model = model[1]
    return type(model) in estimator_classes().values()


def to_stored(model: Any) -> StoredModel:
    if not is_storable(model):
        raise TypeError(
            "A model file holds one of widemargin's own estimators, not a subclass or another "
            f"class; got {type(model).__module__}.{type(model).__name__}. Use pickle for it."
        )
    if isinstance(model, Pipeline):
        names = getattr(model[0], "feature_names_in_", None)
        return replace(to_stored(model[1]), scaling=model[0].to_scaling(), feature_names=names)
    check_is_fitted(model)
    if not isinstance(model, BaseSVM):  # a search, which predicts with its refitted model
        if not hasattr(model, "best_estimator_"):
            raise ValueError("This search has no model to write, since it had refit=False.")
        stored = to_stored(model.best_estimator_)
        record = {**(stored.estimator or {}), "search": _record(model, vars(model))}
        return replace(stored, estimator=record)
    model._parameters()  # or the file would be refused on loading
    return StoredModel(
        model.to_model(),
        feature_names=getattr(model, "feature_names_in_", None),
        estimator=_record(model, model._own_attributes()),
        **(model._libsvm_extras or {}),
    )


def from_stored(stored: StoredModel) -> Any:
    """A fitted estimator; after a scaler in a pipeline, if there is a scaling."""
    model, record = stored.model, stored.estimator
    estimator: Any
    if record is None:
        estimator = estimators.from_model(model)
    else:
        estimator = _construct(record)
        if not isinstance(estimator, BaseSVM) or not estimator._can_hold(model):
            raise ValueError(f"{record['class']} cannot hold a {model.parameters.kind} model")
        estimator._parameters()
        estimator._restore(model, _attributes(record, estimator))
    if stored.sigma is not None or stored.density_marks is not None:
        estimator._libsvm_extras = {"sigma": stored.sigma, "density_marks": stored.density_marks}
    scaler = stored.scaling and RangeScaler.from_scaling(stored.scaling, model.training_shape[1])
    if stored.feature_names is not None:
        (scaler or estimator).feature_names_in_ = stored.feature_names
    if record is not None and "search" in record:
        estimator = _restore_search(record["search"], estimator)
    return Pipeline([("scale", scaler), ("svm", estimator)]) if scaler else estimator


def _restore_search(record: State, best: BaseSVM) -> Any:
    search = _construct(record)
    if isinstance(search, BaseSVM):
        raise ValueError(f"{record['class']} is not a search")
    vars(search).update(_attributes(record, search), best_estimator_=best)
    vars(search).update({name: getattr(best, name) for name in _OF_INPUT if hasattr(best, name)})
    return search


def _record(estimator: Any, attributes: dict[str, Any]) -> State:
    parameters = estimator.get_params(deep=False)
    return {
        "class": type(estimator).__name__,
        "parameters": {name: _plain(value) for name, value in parameters.items()},
        "attributes": {
            name: value
            for name, value in attributes.items()
            if name not in parameters and name not in _HELD_APART
        },
    }


def _construct(record: State) -> Any:
    """Parameters that were added since the file was written get their defaults."""
    classes = estimator_classes()
    if record["class"] not in classes:
        raise ValueError(f"{record['class']!r} is not one of widemargin's estimators")
    parameters = {name: _revived(value) for name, value in record["parameters"].items()}
    return classes[record["class"]](**parameters)


def _attributes(record: State, estimator: Any) -> dict[str, Any]:
    for name in record["attributes"]:
        if name in (*_HELD_APART, "_model", *vars(estimator)) or hasattr(type(estimator), name):
            raise ValueError(f"{name!r} is not an attribute that a file may set")
    return record["attributes"]


def _plain(parameter: Any) -> Any:
    """A random state or a common splitter as a dictionary with the key "$object"."""
    cls = type(parameter)
    if (
        cls is np.random.RandomState
        and parameter.get_state(legacy=False)["bit_generator"] == "MT19937"
    ):
        return {"$object": "RandomState", "state": parameter.get_state()}
    if cls.__name__ in _SPLITTERS and cls is getattr(model_selection, cls.__name__):
        names = inspect.signature(cls).parameters
        return {"$object": cls.__name__, **{key: _plain(getattr(parameter, key)) for key in names}}
    return parameter


def _revived(parameter: Any) -> Any:
    if not (isinstance(parameter, dict) and "$object" in parameter):
        return parameter
    arguments = {key: _revived(value) for key, value in parameter.items()}
    name = arguments.pop("$object")
    if name in _SPLITTERS:
        return getattr(model_selection, name)(**arguments)
    if name != "RandomState" or not 0 <= arguments["state"][2] <= _TWISTER_WORDS:
        raise ValueError(f"the parameter of type {name!r} is not one that a file can hold")
    generator = np.random.RandomState()
    generator.set_state(arguments["state"])
    return generator
