"""Write the DDOs, in version 4.7.0, of a release and of the algorithm that may train on it."""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from hideleaf.models import KINDS
from hideleaf.ocean._offer import Offer, Terms, missing_flags
from hideleaf.ocean._release import Privacy, open_labelled, privacy_of
from hideleaf.spec.output import PathName, check_output, replacing

SUMMARY_FORMAT = 1
# The node puts a path that is relative to `/` in place of $ALGO, so `data` is /data.
ENTRYPOINT = "sh $ALGO"
SCRIPT = "exec python -m hideleaf ocean run --data data\n"
_SECONDS_FOR_AN_ORDER = 86_400
_MODEL_PARAMETER = {
    "name": "model",
    "type": "text",
    "label": "Model",
    "required": False,
    "description": f"auto, or one of: {', '.join(KINDS)}.",
    "default": "auto",
}


@dataclass(frozen=True)
class PackResult:
    """The offer that `pack` wrote."""

    dataset_did: str
    algorithm_did: str
    sha256: str
    """Of the release's file."""
    privacy: Privacy
    missing: list[str]
    """The flags that were not given. While there are any, the DDOs hold placeholders."""
    output: Path


def pack(release: PathName, *, output: PathName, **terms: Unpack[Terms]) -> PackResult:
    """Write the DDOs of a release, and of the one algorithm that may train on it.

    The dataset is offered for Compute-to-Data alone. Nothing is sent anywhere.

    Args:
        release: The file of a release that has a label.
        output: The folder for dataset.json, algorithm.json and algorithm.sh.
        **terms: `name`, `description`, `author`, `license`, `chain_id`, `node`, `nft`,
            `datatoken`, `algorithm_nft`, `algorithm_datatoken`, and `image`, which has hideleaf
            installed, as `NAME:TAG@sha256:DIGEST`. One that is left out gets a placeholder.

    Example:
        >>> import hideleaf
        >>> result = hideleaf.ocean.pack("release.parquet", output="offer", name="Census")
        >>> result.privacy.rows, "--node" in result.missing
        (400, True)
    """
    given = {name: value for name, value in terms.items() if value is not None}
    offer = Offer.checked(given)
    opened = open_labelled(release)
    # Reading every page checks it, so that the published checksum is not that of a damaged file.
    sum(opened.map(len))
    with Path(release).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    privacy = privacy_of(opened)
    dataset, algorithm = _dataset(offer, privacy, checksum), _algorithm(offer)
    contents = {
        "dataset.json": json.dumps(dataset, indent=2) + "\n",
        "algorithm.json": json.dumps(algorithm, indent=2) + "\n",
        "algorithm.sh": SCRIPT,
    }
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        for name, text in contents.items():
            path = check_output(folder / name, [release])
            stack.enter_context(replacing(path)).write_bytes(text.encode())
    missing = missing_flags(given)
    return PackResult(dataset["id"], algorithm["id"], checksum, privacy, missing, folder)


def _dataset(offer: Offer, privacy: Privacy, checksum: str) -> dict[str, Any]:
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
        "filesChecksum": _sha256(SCRIPT),
        "containerSectionChecksum": _sha256(ENTRYPOINT + offer.container["checksum"]),
    }
    compute = {
        "allowRawAlgorithm": False,
        "allowNetworkAccess": False,
        "publisherTrustedAlgorithmPublishers": [],
        "publisherTrustedAlgorithms": [trusted],
    }
    # An `access` service would hand the file over, and let any algorithm run on it.
    service = _service(offer, "compute", offer.datatoken) | {"compute": compute}
    return _ddo(offer, offer.nft, metadata, service)


def _algorithm(offer: Offer) -> dict[str, Any]:
    metadata = {
        "type": "algorithm",
        "name": "Train a hideleaf model",
        "description": "Trains on one hideleaf release, and returns the model and its figures.",
        "license": "Apache-2.0",
        "algorithm": {
            "language": "sh",
            "container": {"entrypoint": ENTRYPOINT, **offer.container},
            "consumerParameters": [_MODEL_PARAMETER],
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
