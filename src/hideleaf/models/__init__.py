"""The kinds of model. A new one is a module here, and a line in KINDS."""

import pkgutil
from typing import TYPE_CHECKING

from hideleaf.spec.errors import StoredFileError
from hideleaf.spec.model_shape import loading
from hideleaf.spec.output import PathName

if TYPE_CHECKING:
    from hideleaf.core.model import TrainedModel
    from hideleaf.models.base import ModelKind

# A kind is imported when it is first used. Where several would do, `train` takes the earliest.
KINDS = {
    "linear": "hideleaf.models.online:Online",
    "pairs": "hideleaf.models.online:Pairs",
    "ffm": "hideleaf.models.online:Online",
    "tree": "hideleaf.models.reconstructed:Tree",
    "bayes": "hideleaf.models.reconstructed:Reconstructed",
    "boost": "hideleaf.models.boost:Boosted",
    "auto": "hideleaf.models.auto:Auto",
    "additive": "hideleaf.models.additive:Additive",
}


def kind_named(name: str) -> "ModelKind":
    kind: ModelKind = pkgutil.resolve_name(KINDS[name])(name)
    return kind


def open_model(path: PathName) -> "TrainedModel":
    from hideleaf.core.model_file import ModelFile

    file = ModelFile.read(path)
    if (name := str(file.model["type"])) not in KINDS:
        raise StoredFileError(f"{path} holds a {name!r} model, which needs a newer hideleaf")
    kind = kind_named(name)
    with loading(str(path)):
        return kind.load(file, str(path))
