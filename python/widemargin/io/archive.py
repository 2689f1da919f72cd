"""A tree of plain values as a ZIP archive: `model.json`, and a `.npy` member for each array."""

import io
import json
import math
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from widemargin.core.state import State, check_version

_INDEX = "model.json"
_PLAIN_KINDS = "biufSUMm"  # truth values, numbers, text and times


def write_archive(stream: BinaryIO, state: State) -> None:
    """Equal states give equal bytes. Nothing is written if a value cannot be held."""
    arrays: dict[str, NDArray[Any]] = {}
    index = json.dumps(_encode(state, "", arrays), indent=1, allow_nan=False)
    buffer = io.BytesIO()  # zipfile seeks, which pipes and compressed streams cannot
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), index)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
    buffer.seek(0)
    stream.writelines(iter(lambda: buffer.read(1 << 20), b""))


def read_archive(content: bytes) -> State:
    """The tree, in memory proportional to the file's size whatever its headers claim."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = _read_members(archive, len(content))
    except (zipfile.BadZipFile, EOFError, RuntimeError, OverflowError) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from None
    if _INDEX not in members:
        raise ValueError(f"this archive has no {_INDEX}, so it is not a widemargin model")
    tree = json.loads(members.pop(_INDEX))
    check_version(tree)  # first, since a later version may have new kinds of value
    return _decode(tree, members)


def _read_members(archive: zipfile.ZipFile, size: int) -> dict[str, bytes]:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("this archive has compressed members, so it is not a widemargin model")
    if sum(member.compress_size for member in members) > size:
        raise zipfile.BadZipFile("its members claim more bytes than it has")
    return {member.filename: archive.read(member) for member in members}


def _encode(value: Any, path: str, arrays: dict[str, NDArray[Any]]) -> Any:
    """JSON, in which an object with a key that starts with $ stands for what JSON lacks."""

    def part(item: Any, key: object) -> Any:
        return _encode(item, f"{path}.{key}" if path else str(key), arrays)

    if isinstance(value, np.generic) and value.dtype.kind in "biufU" and value.dtype != "g":
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"$float": str(value)}
    if type(value) in (list, tuple, range):
        items = [part(item, place) for place, item in enumerate(value)]
        return items if type(value) is list else {"$tuple": items}
    if isinstance(value, dict):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: part(item, key) for key, item in value.items()}
        return {"$dict": [[part(key, key), part(item, key)] for key, item in value.items()]}
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and value.ndim == 1:
        data, mask = np.ma.filled(value, 0), np.ma.getmaskarray(value)
        return {"$masked": [part(data, "data"), part(mask, "mask")]}
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        return {"$objects": [part(item, place) for place, item in enumerate(value)]}
    if isinstance(value, np.ndarray) and value.dtype.kind in _PLAIN_KINDS:
        simple = all(key.isascii() and key.isidentifier() for key in path.split("."))
        name = f"{path}.npy" if simple and f"{path}.npy" not in arrays else f"{len(arrays)}.npy"
        arrays[name] = value
        return {"$array": name}
    raise ValueError(
        f"A model file holds only plain values, but {path} is of type {type(value).__name__}. "
        "Use pickle for this model."
    )


def _decode(node: Any, members: dict[str, bytes]) -> Any:
    match node:
        case list():
            return [_decode(item, members) for item in node]
        case {"$float": str(text)}:
            return float(text)
        case {"$tuple": list(items)}:
            return tuple(_decode(items, members))
        case {"$dict": list(pairs)}:
            return dict(_decode(pairs, members))
        case {"$objects": list(items)}:
            return np.fromiter(_decode(items, members), object, len(items))
        case {"$masked": [data, mask]}:
            data, mask = _decode([data, mask], members)
            if data.shape != mask.shape:
                raise ValueError("an array and its mask have different shapes")
            return np.ma.MaskedArray(data, mask)
        case {"$array": str(name)}:
            return _read_array(name, members.pop(name))  # each is used once, which bounds memory
        case dict():
            return {key: _decode(item, members) for key, item in node.items()}
    return node


def _read_array(name: str, content: bytes) -> NDArray[Any]:
    stream = io.BytesIO(content)
    try:
        version = npy.read_magic(stream)
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    except Exception as error:  # NumPy lets several of the parser's own errors through
        raise ValueError(f"{name} has a damaged header ({error})") from None
    if version != (1, 0) or fortran_order or dtype.kind not in _PLAIN_KINDS:
        raise ValueError(f"{name} is not a plain array in C order")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"{name} does not hold the {shape} values that its header claims")
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(shape).astype(dtype.newbyteorder("="))
