"""Read and write a model's safetensors with the standard library, for devices that lack numpy."""

import json
import sys
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.headers import METADATA_KEY, damaged, read_header, write_header
from hideleaf.spec.model_settings import MODEL_FORMAT, describe_tensor, model_format
from hideleaf.spec.model_shape import check_shape
from hideleaf.spec.output import PathName, replacing

_TYPE_CODES = {"F32": ("f", "float32"), "U32": ("I", "uint32")}
_TYPES_FOR_DEVICES = ("linear", "pairs", "additive")

Tensors = dict[str, "array[Any]"]


def read_model(path: PathName) -> tuple[dict[str, Any], Tensors]:
    """Return the checked header, and each tensor as a flat array."""
    source, size = str(path), Path(path).stat().st_size
    tensors: Tensors = {}
    described = {}
    with Path(path).open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > size or sys.byteorder != "little":
            raise StoredFileError(f"{source} is not a model that this device can read")
        try:
            index = json.loads(file.read(length))
            header = read_header(
                index.pop("__metadata__")[METADATA_KEY], "model", MODEL_FORMAT, source
            )
            if "owners" in header["plan"]:
                raise StoredFileError(
                    f"{source} needs the columns of several owners, which no one device has; score "
                    "a joined release with `hideleaf predict`"
                )
            if (kind := header["model"]["type"]) not in _TYPES_FOR_DEVICES:
                raise StoredFileError(
                    f"{source} holds a {kind!r} model, and a small device needs a linear or pairs "
                    "one; train one with `model='linear'`"
                )
            for name, entry in index.items():
                (code, dtype), (start, stop) = _TYPE_CODES[entry["dtype"]], entry["data_offsets"]
                file.seek(8 + length + start)
                tensors[name] = array(code, [0]) * (min(stop - start, size) // 4)
                if file.readinto(tensors[name]) != stop - start:
                    raise damaged(source)
                described[name] = describe_tensor(dtype, entry["shape"], memoryview(tensors[name]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise damaged(source) from None
    check_shape(header, source)
    if described != header["tensors"]:
        raise damaged(source)
    return header, tensors


def write_model(output: PathName, body: Mapping[str, Any], tensors: Tensors) -> None:
    """Write float tensors of two columns under a header that has `plan` and `model`."""
    laid_out = {
        name: ("float32", [len(tensor) // 2, 2], memoryview(tensor))
        for name, tensor in tensors.items()
    }
    write_tensors(output, body, laid_out)


def write_tensors(
    output: PathName,
    body: Mapping[str, Any],
    tensors: Mapping[str, tuple[str, Sequence[int], memoryview]],
) -> None:
    """Write tensors, each given as numpy's name for its type, its shape and its bytes.

    The library would go through a temporary file of its own, which a kill would leave behind.
    """
    # With the widest types first, every tensor is aligned.
    names = sorted(tensors, key=lambda name: (-tensors[name][2].itemsize, name))
    index: dict[str, Any] = {}
    end = 0
    for name in names:
        dtype, shape, content = tensors[name]
        code = "BOOL" if dtype == "bool" else f"{dtype[0].upper()}{8 * content.itemsize}"
        start, end = end, end + content.nbytes
        index[name] = {"dtype": code, "shape": list(shape), "data_offsets": [start, end]}
    described = {name: describe_tensor(*tensor) for name, tensor in tensors.items()}
    header = write_header("model", model_format(body["plan"]), {**body, "tensors": described})
    text = json.dumps({"__metadata__": {METADATA_KEY: header}, **index}).encode()
    text += b" " * (-len(text) % 8)
    with replacing(output) as temporary, temporary.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(tensors[name][2] for name in names)
