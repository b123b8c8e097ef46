"""Model files: safetensors that carry their plan and a digest of their tensors."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from hideleaf.core.plans import SealedPlan
from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.headers import METADATA_KEY, damaged, read_header
from hideleaf.spec.model_settings import MODEL_FORMAT, describe_tensor
from hideleaf.spec.model_shape import check_shape
from hideleaf.spec.output import PathName
from hideleaf.spec.tensor_file import write_tensors


@dataclass(repr=False)
class ModelFile:
    plan: SealedPlan
    model: Mapping[str, Any]
    """What the learner needs besides tensors. Its `type` says which learner."""
    tensors: dict[str, NDArray[Any]]

    def tensors_under(self, prefix: str) -> dict[str, NDArray[Any]]:
        named = self.tensors.items()
        return {name.removeprefix(prefix): each for name, each in named if name.startswith(prefix)}

    def write(self, output: PathName) -> None:
        tensors = {name: (t.dtype.name, t.shape, t.data) for name, t in self.tensors.items()}
        write_tensors(output, {"plan": self.plan.stored, "model": self.model}, tensors)

    @classmethod
    def read(cls, path: PathName) -> "ModelFile":
        source = str(path)
        with Path(path).open("rb") as file:
            if not is_safetensors(file.read(16)):
                raise StoredFileError(f"{source} is not a model; `hideleaf train` makes one")
        try:
            with safe_open(path, "numpy") as stored:
                if (text := (stored.metadata() or {}).get(METADATA_KEY)) is None:
                    raise StoredFileError(f"{source} is not a hideleaf model, or is altered")
                header = read_header(text, "model", MODEL_FORMAT, source)
                tensors = {name: stored.get_tensor(name) for name in stored.offset_keys()}
        except (SafetensorError, TypeError):
            raise damaged(source) from None
        check_shape(header, source)
        if _describe(tensors) != header["tensors"]:
            raise damaged(source)
        return cls(SealedPlan.from_stored(header["plan"], source), header["model"], tensors)


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"


def _describe(tensors: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    return {
        name: describe_tensor(tensor.dtype.name, tensor.shape, tensor.data)
        for name, tensor in tensors.items()
    }
