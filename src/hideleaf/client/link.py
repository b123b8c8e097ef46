"""A sender's connection to a collector. A request is repeated unchanged, so it counts once."""

import itertools
import json
import secrets
import ssl
import time
from typing import Any

import httpx

from hideleaf.core.network import is_loopback, raise_if_untrusted, server_url
from hideleaf.core.plans import MAX_PLAN_BYTES, SealedPlan
from hideleaf.service.wire import WIRE_FORMAT, ClosedPeriodError
from hideleaf.spec.errors import HideleafError, MismatchError
from hideleaf.spec.notices import report_progress

_FIRST_WAIT, _MAX_WAIT = 0.1, 10.0
_RETRIED_STATUSES = {408, 429, 500, 502, 503, 504}


class Link:
    def __init__(self, server: str, token: str | None, patience: float) -> None:
        url = server_url(server)
        self.name, self._patience = str(url).rstrip("/"), patience
        self.collection = ""
        """The name of the collector's store, once `plan` has been fetched."""
        self._token = {"Authorization": f"Bearer {token}"} if token else {}
        self._client = httpx.Client(
            verify=ssl.create_default_context(),
            trust_env=not is_loopback(url.host),
            timeout=httpx.Timeout(60, connect=10),
            headers={"User-Agent": "hideleaf", "Accept-Encoding": "identity"},
        )

    def plan(self) -> SealedPlan:
        # A wrong address is likelier than an outage here, so it is not tried for long.
        document = self._request("plan", None, min(self._patience, 3))
        try:
            if document["format"] != WIRE_FORMAT:
                raise HideleafError(f"{self.name} needs a newer hideleaf")
            plan = SealedPlan.from_stored(document["plan"], self.name)
            if not isinstance(plan.stored["sealed"], str | None):
                raise TypeError
            self.collection = str(document.get("collection", ""))
            if document["needs_token"] and not self._token:
                raise self._refusal(401, None)
        except (KeyError, TypeError):
            raise self._refusal(404, None) from None
        return plan

    def post(self, body: bytes, count: int) -> int:
        """Return how many of the `count` reports were new, once all are durable."""
        match self._request("reports", body, self._patience):
            case {"accepted": int(new), "duplicates": int(known)} if new + known == count:
                return new
        raise self._refusal(404, None)

    def close(self) -> None:
        self._client.close()

    def _request(self, route: str, body: bytes | None, patience: float) -> Any:
        deadline = time.monotonic() + patience
        for attempt in itertools.count():
            # Exponential backoff, with jitter so that senders do not all retry at once.
            wait = min(_MAX_WAIT, _FIRST_WAIT * 2 ** min(attempt, 10))
            wait *= 0.5 + secrets.randbelow(100) / 200
            try:
                response, document = self._exchange(route, body)
            except httpx.HTTPError as error:
                raise_if_untrusted(self.name, error)
                fault = "cannot be reached; check `server=`, and that it is running"
            else:
                if response.status_code == 200:
                    return document
                if response.status_code not in _RETRIED_STATUSES:
                    raise self._refusal(response.status_code, document)
                fault = f"keeps replying with status {response.status_code}; try again later"
                asked = response.headers.get("Retry-After", "")
                wait = max(wait, int(asked[:9])) if asked.isdecimal() else wait
            if time.monotonic() + wait > deadline:
                break
            report_progress(f"no acknowledgement; trying again in {wait:.1f} s")
            time.sleep(wait)
        raise HideleafError(f"{self.name} {fault}")

    def _exchange(self, route: str, body: bytes | None) -> tuple[httpx.Response, Any]:
        method, content = "POST" if body else "GET", bytearray()
        headers = {"Content-Type": "application/json", **self._token} if body else {}
        url = f"{self.name}/v1/{route}"
        with self._client.stream(method, url, content=body, headers=headers) as response:
            for chunk in response.iter_raw():
                content += chunk
                if len(content) > MAX_PLAN_BYTES:
                    return response, None
        try:
            return response, json.loads(content)
        except (ValueError, RecursionError):
            return response, None

    def _refusal(self, status: int, document: Any) -> HideleafError:
        if status == 401:
            return HideleafError(
                f"{self.name} needs its sender's token: pass `token=` or set HIDELEAF_TOKEN"
            )
        if status == 409:
            return MismatchError(f"{self.name} collects under another plan or key than these rows'")
        if status == 410:
            return ClosedPeriodError(
                f"{self.name} takes no reports for their period: they waited too long, or this "
                "machine's clock is wrong"
            )
        if status == 413:
            return HideleafError(f"{self.name} finds the request too large; lower `batch_size=`")
        if status == 422 and isinstance(document, dict):
            return HideleafError(f"{self.name} refused a batch: {document.get('detail')!s:.300}")
        return HideleafError(f"{self.name} does not answer as a collector does; check `server=`")
