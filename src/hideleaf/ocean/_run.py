"""The entry point of a Compute-to-Data job. Its consumer receives the outputs and the logs."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from hideleaf.core.guarantee import Guarantee
from hideleaf.models import KINDS
from hideleaf.models.base import Job, Options
from hideleaf.models.training import kinds_taking, train_model
from hideleaf.ocean._release import open_labelled
from hideleaf.owner.sources import Source
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.output import PathName, check_output, replacing

FIGURES_FORMAT = 1
PARAMETERS = "algoCustomData.json"
MAX_PARAMETER_BYTES = 1 << 16


@dataclass(frozen=True)
class RunResult:
    """The figures of a job's model, with the meanings that `train` gives them."""

    rows: int
    model: str
    classes: list[str]
    log_loss: float | None
    rmse: float | None
    measured_on: str
    labels: str
    output: Path
    privacy: Guarantee | None = None


def run(data: PathName = "/data") -> RunResult:
    """Train as `train` would on the one release of a Compute-to-Data job.

    Args:
        data: The job's folder. The release is under `inputs`, and the model and its figures are
            written to `outputs`.

    Example:
        >>> import hideleaf
        >>> import os, shutil
        >>> os.makedirs("job/inputs")
        >>> copied = shutil.copy("release.parquet", "job/inputs")
        >>> sorted(os.listdir(hideleaf.ocean.run("job").output))
        ['figures.json', 'model.safetensors']
    """
    inputs, outputs = Path(data) / "inputs", Path(data) / "outputs"
    # The node lays files flat, and older ones make a folder for each DID: a walk finds either.
    files = [path for path in inputs.rglob("*") if path.is_file() and path != inputs / PARAMETERS]
    # A consumer chooses a job's datasets, and one of their own could bring another plan.
    if len(files) != 1:
        raise HideleafError(
            f"{inputs} holds {len(files):,} data files; start the job on one dataset, the release"
        )
    asked = _asked_model(inputs / PARAMETERS)
    open_labelled(files[0])
    outputs.mkdir(exist_ok=True)
    model_path = check_output(outputs / "model.safetensors")
    options = Options(None if asked == "auto" else asked)
    with replacing(outputs / "figures.json") as temporary:
        trained = train_model(
            kinds_taking(options), Job(Source(files[0], {}), options, model_path), 0.0
        )
        # The time that training took is not among them, since it depends on the rows.
        shared = [each.name for each in fields(RunResult) if each.name != "output"]
        result = RunResult(output=outputs, **{name: getattr(trained, name) for name in shared})
        figures = {name: value for name, value in asdict(result).items() if name in shared}
        temporary.write_bytes(json.dumps({"format": FIGURES_FORMAT, **figures}).encode() + b"\n")
    return result


def _asked_model(path: Path) -> str:
    try:
        with path.open("rb") as file:
            parameters = json.loads(file.read(MAX_PARAMETER_BYTES))
    except FileNotFoundError:
        return "auto"
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict) or parameters.keys() - {"model"}:
        raise HideleafError(f'{path} must be a JSON object such as {{"model": "auto"}}, no more')
    model = str(parameters.get("model") or "auto").strip().lower()
    if model not in ("auto", *KINDS):
        raise HideleafError(f"{path}: `model` must be one of: auto, {', '.join(KINDS)}")
    return model
