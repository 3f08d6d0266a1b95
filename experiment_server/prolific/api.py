"""Calls to Prolific's API. The token comes from the environment, and goes nowhere else."""

import os
import time
from collections.abc import Iterator
from typing import Any

import requests
from urllib3.util import Retry

from cotrial.errors import CotrialError

TOKEN_VARIABLE, URL_VARIABLE = "PROLIFIC_TOKEN", "PROLIFIC_API_URL"
_TRIES = 6
_TIMEOUT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 300
_MAX_PAGES = 5000


class Refused(CotrialError):
    """Prolific answered, and did not do it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NoAnswer(CotrialError):
    """Prolific may or may not have done it."""


def api_url() -> str:
    return os.environ.get(URL_VARIABLE, "https://api.prolific.com").rstrip("/")


class Api:
    def __init__(self) -> None:
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not (self._token.isascii() and self._token.isprintable() and self._token):
            raise CotrialError(
                f"Put a Prolific API token in the environment variable {TOKEN_VARIABLE}. "
                "Make one under API tokens in your Prolific account."
            )
        self._root = f"{api_url()}/api/v1/"

    def get(self, path: str, **query: object) -> Any:
        return _json(self._send("GET", self._root + path, repeatable=True, params=query))

    def post(self, path: str, body: object = None, *, repeatable: bool) -> Any:
        """`repeatable` says that doing it twice is the same as doing it once."""
        return _json(self._send("POST", self._root + path, repeatable, json=body))

    def delete(self, path: str) -> None:
        self._send("DELETE", self._root + path, repeatable=False)

    def text(self, path: str, body: object) -> str:
        reply = self._send("POST", self._root + path, repeatable=True, json=body)
        return reply.content.decode("utf-8-sig")

    def submissions(self, study_id: str) -> Iterator[dict[str, Any]]:
        """By `_links.next`, or by page number where a reply has no links. Past the end is a 404."""
        seen: set[str] = set()
        url: str | None = None
        for page in range(1, _MAX_PAGES):
            query = {} if url else {"study": study_id, "ordering": "started_at", "page": page}
            try:
                reply = self._send("GET", url or f"{self._root}submissions/", True, params=query)
            except Refused as error:
                if error.status == requests.codes.not_found and page > 1:
                    return
                raise
            body = _json(reply)
            new = [each for each in body["results"] if each["id"] not in seen]
            seen.update(each["id"] for each in new)
            yield from new
            following = body.get("_links", {}).get("next")
            url = following.get("href") if isinstance(following, dict) else following
            if not new or (not url and "next" in body.get("_links", {})):
                return
            if url and not url.startswith(self._root):  # The token goes to no other address.
                url = None

    def _send(self, method: str, url: str, repeatable: bool, **options: Any) -> requests.Response:
        for attempt in range(_TRIES):
            wait: float = 0.25 * 2**attempt
            try:
                reply = requests.request(
                    method,
                    url,
                    auth=self._authorize,
                    timeout=_TIMEOUT_SECONDS,
                    allow_redirects=False,
                    **options,
                )
            except requests.RequestException as error:
                failure: CotrialError = NoAnswer(
                    f"Prolific did not answer ({type(error).__name__})."
                )
            else:
                status = reply.status_code
                if status < requests.codes.multiple_choices:
                    return reply
                failure = self._failure(reply)
                if status == requests.codes.too_many_requests:  # It was not acted on.
                    asked = reply.headers.get("Retry-After")
                    wait = Retry().parse_retry_after(asked) if asked else 4 * wait
            busy = (
                isinstance(failure, Refused) and failure.status == requests.codes.too_many_requests
            )
            again = busy or (repeatable and isinstance(failure, NoAnswer))
            if not again or wait > _LONGEST_WAIT_SECONDS or attempt == _TRIES - 1:
                break
            time.sleep(wait)
        raise failure

    def _failure(self, reply: requests.Response) -> CotrialError:
        if (status := reply.status_code) >= requests.codes.server_error:
            return NoAnswer(f"Prolific failed with status {status}.")
        if status == requests.codes.unauthorized:
            return Refused(status, f"Prolific does not accept the token in {TOKEN_VARIABLE}.")
        detail = " ".join(reply.text.replace(self._token, "…").split())[:300]
        return Refused(status, f"Prolific refused with status {status}: {detail}")

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Token {self._token}"
        return request


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json() if reply.content else None
    except ValueError:
        raise NoAnswer("Prolific's reply could not be read.") from None
