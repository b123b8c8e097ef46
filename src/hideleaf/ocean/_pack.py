"""Write the DDOs, in version 4.7.0, of a release and of the algorithm that may train on it."""

import contextlib
import hashlib
import json
import shlex
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from hideleaf.models import KINDS
from hideleaf.ocean._offer import ANYONE, NOBODY, Offer, Terms, missing_flags
from hideleaf.ocean._release import Privacy, open_labelled, privacy_of
from hideleaf.ocean._table import TableOffer
from hideleaf.spec.notices import log
from hideleaf.spec.output import PathName, check_output, replacing
from hideleaf.spec.wording import listed

SUMMARY_FORMAT = 1
# The node puts a path that is relative to `/` in place of $ALGO, so `data` is /data.
ENTRYPOINT = "sh $ALGO"
SCRIPT = "exec python -m hideleaf ocean run --data data\n"
# A consumer can set a job's variables, and the shell and Python obey some that would run code.
TABLE_ENTRYPOINT = "/usr/bin/env -i PATH=/usr/local/bin:/usr/bin:/bin /bin/sh $ALGO"
TABLE_SCRIPT = "NUMBA_CACHE_DIR=/tmp/numba exec python -I -m hideleaf ocean run --data data"
_SECONDS_FOR_AN_ORDER = 86_400
_DESCRIPTIONS = {
    "release": "Trains on one hideleaf release, and returns the model and its figures.",
    "table": "Returns a model or a synthetic table under central differential privacy.",
}
_NODE = (
    "the node sees the %s, and ocean-node 3.2.0 lets a consumer who can start a job run their own "
    "code on it%s. The node's operator must admit only consumers whom you trust; see docs/ocean.md"
)
_OPEN = ", which without a list in `allow=` is anyone"
_IN_ORDER = (
    "the release is not shuffled, and no epsilon holds if the order of its rows tells of their "
    "values; make it again with `protect --shuffle`"
)
_COUNTED = "jobs are refused until the node gives them the ledger's file"
_UNCOUNTED = "with no `ledger=`, nothing limits the jobs, and their epsilons add up"
_MODEL_PARAMETER = {
    "name": "model",
    "type": "text",
    "label": "Model",
    "required": False,
    "description": f"One of: {', '.join(KINDS)}. auto is the plan's default kind.",
    "default": "auto",
}


@dataclass(frozen=True)
class PackResult:
    """The offer that `pack` wrote."""

    dataset_did: str
    algorithm_did: str
    sha256: str
    """Of the file. That of a clear table is not published."""
    privacy: Privacy
    missing: list[str]
    """The flags that were not given. While there are any, the DDOs hold placeholders."""
    output: Path


def pack(
    release: PathName,
    *,
    output: PathName,
    epsilon: float | None = None,
    delta: float | None = None,
    person: str | None = None,
    ledger: PathName | None = None,
    label: str | None = None,
    task: str | None = None,
    **terms: Unpack[Terms],
) -> PackResult:
    """Write the DDOs of a release or a clear table, and of the one algorithm that may run on it.

    The dataset is offered for Compute-to-Data alone. Nothing is sent anywhere.

    Args:
        release: The file of a release that has a label or, with `epsilon`, of a clear table.
        output: The folder for dataset.json, algorithm.json and algorithm.sh.
        epsilon: For a clear table, the most that one job may cost under central privacy.
        delta: The probability with which that guarantee may fail. By default 1e-6.
        person: The column that tells people apart, to protect all the rows of each.
        ledger: The path, as a job sees it, of a ledger that the node keeps between jobs.
        label: The column to be predicted. Without one, a job can only synthesize.
        task: `classify` or `regress`. By default it follows the label's values.
        **terms: `name`, `description`, `author`, `license`, `chain_id`, `node`, `nft`,
            `datatoken`, `algorithm_nft`, `algorithm_datatoken`, and `image`, which has hideleaf
            installed, as `NAME:TAG@sha256:DIGEST`. One that is left out gets a placeholder.
            `allow` lists the addresses of the consumers who may start a job, or is `*` for
            anyone. By default that is anyone for a release, and nobody for a clear table.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.ocean.pack("release.parquet", output="offer", name="Census")
        >>> result.privacy.rows, "--node" in result.missing
        (400, True)
    """
    given = {name: value for name, value in terms.items() if value is not None}
    offer = Offer.checked(given)
    if table := TableOffer.of(label, task, epsilon, delta, person, ledger):
        (clear := table.read_through(Path(release))).warn_of_people()
        log.warning("consumers will see these column names: %s", listed(clear.names, 500))
        privacy, parameters = table.privacy(), table.consumer_parameters()
        entrypoint, script = TABLE_ENTRYPOINT, f"{TABLE_SCRIPT} {shlex.join(table.flags())}\n"
        log.warning(_COUNTED if ledger else _UNCOUNTED)
        offer = replace(offer, allow=offer.allow or (NOBODY,))
    else:
        opened = open_labelled(release)
        # Reading every page checks it, so that the published checksum is not a damaged file's.
        sum(opened.map(len))
        privacy, parameters = privacy_of(opened), [_MODEL_PARAMETER]
        entrypoint, script = ENTRYPOINT, SCRIPT
        if kept := [name for name in privacy.clear if name != privacy.label]:
            log.warning("a job's model can show values of the kept columns: %s", listed(kept))
        if opened.plan.public.randomizes and not opened.shuffled:
            log.warning(_IN_ORDER)
    is_open = offer.allow in ((), (ANYONE,))
    log.warning(_NODE, "clear table" if table else "whole release", _OPEN * is_open)
    with Path(release).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    # A clear table's checksum would confirm a guess of its one unknown row.
    dataset = _dataset(offer, privacy, None if table else checksum, entrypoint, script)
    algorithm = _algorithm(offer, entrypoint, parameters, "table" if table else "release")
    contents = {
        "dataset.json": json.dumps(dataset, indent=2) + "\n",
        "algorithm.json": json.dumps(algorithm, indent=2) + "\n",
        "algorithm.sh": script,
    }
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        for name, text in contents.items():
            path = check_output(folder / name, [release])
            stack.enter_context(replacing(path)).write_bytes(text.encode())
    missing = missing_flags(given, clear=bool(table))
    return PackResult(dataset["id"], algorithm["id"], checksum, privacy, missing, folder)


def _dataset(
    offer: Offer, privacy: Privacy, checksum: str | None, entrypoint: str, script: str
) -> dict[str, Any]:
    summary = {"format": SUMMARY_FORMAT, "sha256": checksum, "privacy": asdict(privacy)}
    metadata = {
        "type": "dataset",
        "name": offer.name,
        "description": f"{offer.description}\n\n{' '.join(privacy.sentences())}",
        "license": offer.license,
        "additionalInformation": {"hideleaf": summary},
    }
    trusted = {
        "did": offer.did(offer.algorithm_nft),
        "filesChecksum": _sha256(script),
        "containerSectionChecksum": _sha256(entrypoint + offer.container["checksum"]),
    }
    compute = {
        "allowRawAlgorithm": False,
        "allowNetworkAccess": False,
        "publisherTrustedAlgorithmPublishers": [],
        "publisherTrustedAlgorithms": [trusted],
    }
    # An `access` service would hand the file over, and let any algorithm run on it.
    service = _service(offer, "compute", offer.datatoken) | {"compute": compute}
    # The node checks these for free jobs too, which it does not do for the trusted algorithms.
    credentials = {"allow": [{"type": "address", "values": list(offer.allow)}], "deny": []}
    ddo = _ddo(offer, offer.nft, metadata, service)
    return ddo | {"credentials": credentials} if offer.allow else ddo


def _algorithm(
    offer: Offer, entrypoint: str, parameters: list[dict[str, Any]], dataset: str
) -> dict[str, Any]:
    metadata = {
        "type": "algorithm",
        "name": "Train a hideleaf model",
        "description": _DESCRIPTIONS[dataset],
        "license": "Apache-2.0",
        "algorithm": {
            "language": "sh",
            "container": {"entrypoint": entrypoint, **offer.container},
            "consumerParameters": parameters,
        },
    }
    service = _service(offer, "access", offer.algorithm_datatoken)
    return _ddo(offer, offer.algorithm_nft, metadata, service)


def _service(offer: Offer, kind: str, datatoken: str) -> dict[str, Any]:
    return {
        "id": kind,
        "type": kind,
        "datatokenAddress": datatoken,
        "serviceEndpoint": offer.node,
        # Only the node can encrypt the file's address, which it does at publication.
        "files": "",
        "timeout": _SECONDS_FOR_AN_ORDER,
    }


def _ddo(
    offer: Offer, nft: str, metadata: dict[str, Any], service: dict[str, Any]
) -> dict[str, Any]:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {
        "@context": ["https://w3id.org/did/v1"],
        "id": offer.did(nft),
        "version": "4.7.0",
        "chainId": offer.chain_id,
        "nftAddress": nft,
        "metadata": {"created": now, "updated": now, "author": offer.author, **metadata},
        "services": [service],
    }


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
