"""The verifiable OPRF of RFC 9497 on ristretto255, which gives one name's handle at a time."""

from collections.abc import Sequence

from hideleaf.pir._schemes import BadRequestError
from hideleaf.spec.errors import MismatchError
from hideleaf.spec.extras import require_extra

BLINDED_BYTES, EVALUATED_BYTES = 32, 96
MAX_EVALUATIONS = 1000
_INFO = b"hideleaf/pir/1"


class Evaluator:
    """The side that holds the secret: the publisher, and the server."""

    def __init__(self, secret: bytes) -> None:
        require_extra("pir", "voprf")
        from voprf import ristretto

        self._evaluator = ristretto.Evaluator.from_seed(secret, _INFO)
        self.public_key: bytes = self._evaluator.public_key.serialize()

    def handle(self, name: bytes) -> bytes:
        return bytes(self._evaluator.evaluate_known_input(name))

    def evaluate(self, blinded: bytes) -> bytes:
        from voprf import ristretto

        try:
            points = list(map(ristretto.BlindedInput.deserialize, _split(blinded, BLINDED_BYTES)))
        except ValueError:
            raise BadRequestError("a blinded name is not a point of the group") from None
        return b"".join(self._evaluator.evaluate(point).serialize() for point in points)


class Blinding:
    """The client's side, for one request."""

    def __init__(self, names: Sequence[bytes]) -> None:
        require_extra("pir", "voprf")
        from voprf import ristretto

        self._states, points = zip(*map(ristretto.Client.blind, names), strict=True)
        self.request = b"".join(point.serialize() for point in points)

    def handles(self, reply: bytes, public_key: bytes) -> list[bytes]:
        """Failing here leaks nothing, because whether a proof holds is independent of the name."""
        from voprf import ristretto

        try:
            key = ristretto.PublicKey.deserialize(public_key)
            outputs = map(ristretto.VerifiableOutput.deserialize, _split(reply, EVALUATED_BYTES))
            return [
                state.finalize(output, key)
                for state, output in zip(self._states, outputs, strict=True)
            ]
        except ValueError:
            raise MismatchError(
                "the server's answer was altered, or made with another key than the signed one"
            ) from None


def _split(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]
