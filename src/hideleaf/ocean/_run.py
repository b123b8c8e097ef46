"""The entry point of a Compute-to-Data job. Its consumer receives the outputs and the logs."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from hideleaf.core.guarantee import Guarantee
from hideleaf.models import KINDS
from hideleaf.models.base import Job, Options
from hideleaf.models.training import kind_taking, train_model
from hideleaf.ocean._release import open_labelled
from hideleaf.ocean._table import TableOffer
from hideleaf.owner.drafting import Goal
from hideleaf.owner.sources import Source
from hideleaf.owner.synthesizing import synthesize_table
from hideleaf.spec.errors import HideleafError
from hideleaf.spec.notices import silenced
from hideleaf.spec.output import PathName, check_output, replacing

FIGURES_FORMAT = 1
PARAMETERS = "algoCustomData.json"
MAX_PARAMETER_BYTES = 1 << 16


@dataclass(frozen=True)
class RunResult:
    """The figures of a job's model, with the meanings that `train` gives them."""

    rows: int
    model: str
    """Or `synthetic`, for a synthetic table."""
    classes: list[str]
    log_loss: float | None
    rmse: float | None
    measured_on: str
    labels: str
    output: Path
    privacy: Guarantee | None = None
    notes: list[str] = field(default_factory=list)
    """Under central privacy, what should be known of the result."""


def run(
    data: PathName = "/data",
    *,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    ledger: PathName | None = None,
    label: str | None = None,
    task: str | None = None,
) -> RunResult:
    """Train as `train` would on the one release of a Compute-to-Data job.

    With `epsilon` the input is a clear table, and the consumer asks for a model or synthetic rows.
    `pack` writes these terms into the job's script.

    Args:
        data: The job's folder. The release is under `inputs`, and the model and its figures are
            written to `outputs`.
        epsilon: For a clear table, the most that one job may cost under central privacy.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: The path, as a job sees it, of a ledger that the node keeps between jobs.
        label: The column to be predicted. Without one, a job can only synthesize.
        task: `classify` or `regress`. By default it follows the label's values.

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
    table = TableOffer.of(label, task, epsilon, delta, person, ledger)
    example = {"job": table.jobs[0], "epsilon": epsilon} if table else {"model": "auto"}
    asked = _parameters(inputs / PARAMETERS, example)
    job = _table_job(table, files[0], asked) if table else _release_job(files[0], asked)
    outputs.mkdir(exist_ok=True)
    with replacing(outputs / "figures.json") as temporary:
        result = job(outputs)
        figures = {name: value for name, value in asdict(result).items() if name != "output"}
        temporary.write_bytes(json.dumps({"format": FIGURES_FORMAT, **figures}).encode() + b"\n")
    return result


def _release_job(path: Path, asked: dict[str, Any]) -> Callable[[Path], RunResult]:
    model = str(asked.get("model") or "auto").strip().lower()
    if model not in KINDS:
        raise HideleafError(f"{PARAMETERS}: `model` must be one of: {', '.join(KINDS)}")
    if not open_labelled(path).plan.public.showing("reports", "answers") and model == "boost":
        raise HideleafError("boost would hand out each token's count and mean label; use pairs")
    return partial(_train, path, Options(None if model == "auto" else model), Goal())


def _table_job(table: TableOffer, path: Path, asked: dict[str, Any]) -> Callable[[Path], RunResult]:
    """The consumer reads a job's log, and notices and progress can tell of single rows."""
    name, terms = table.as_asked(asked)
    try:
        with silenced():
            clear = table.read_through(path)
    except HideleafError:
        # The reader's own message may give the number of a row.
        raise HideleafError("the table cannot be read; its owner's `ocean pack` says why") from None

    @silenced()
    def job(outputs: Path) -> RunResult:
        if name == "train":
            return _train(path, Options(**asdict(terms)), table.goal, outputs)
        made = synthesize_table(clear, terms, None, check_output(outputs / "synthetic.csv"), None)
        figures = made.rows, "synthetic", list[str](), None, None, "estimate", "true"
        return RunResult(*figures, outputs, made.privacy, made.notes)

    return job


def _train(path: Path, options: Options, goal: Goal, outputs: Path) -> RunResult:
    job = Job(Source(path, {}), options, check_output(outputs / "model.safetensors"), goal)
    trained = train_model(kind_taking(options), job, 0.0)
    # The time that training took is not among them, since it depends on the rows.
    shared = [each.name for each in fields(RunResult) if each.name not in ("output", "notes")]
    figures = {name: getattr(trained, name) for name in shared}
    return RunResult(output=outputs, notes=trained.details.get("notes", []), **figures)


def _parameters(path: Path, example: dict[str, Any]) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            parameters = json.loads(file.read(MAX_PARAMETER_BYTES))
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict) or parameters.keys() - example.keys():
        raise HideleafError(f"{path} must be a JSON object such as {json.dumps(example)}, no more")
    return parameters
