"""The experimenter's secret, from which the server's keys are derived."""

import hmac
import os
import secrets
from pathlib import Path

from filelock import FileLock

from cotrial.errors import CotrialError

VARIABLE = "COTRIAL_SECRET"
FILE = "dashboard-secret"
MIN_LENGTH = 20


class Secret:
    """It is never in the database, so a backup opens neither the dashboard nor a withdrawal."""

    def __init__(self, data: Path) -> None:
        self.value, self.source = os.environ.get(VARIABLE, "").strip(), VARIABLE
        if not self.value:
            self.value, self.source = generated_key(data / FILE), str(data / FILE)
        if len(self.value) < MIN_LENGTH:
            raise CotrialError(
                f"The secret in {self.source} needs at least {MIN_LENGTH} characters. "
                "Remove it, and one is generated."
            )

    def key(self, *purpose: str) -> str:
        return derived(self.value, "\n".join(purpose))


def same(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), wanted.encode())


def derived(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()[:32]


def generated_key(path: Path) -> str:
    """The key in a file, which is made if it is not there. It is never there and still empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(".secret.lock")):
        if not path.exists():
            draft = path.with_name(f".{path.name}.new")
            draft.touch(mode=0o600)
            with draft.open("w", encoding="utf-8") as file:
                print(secrets.token_urlsafe(32), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
        return path.read_text(encoding="utf-8").strip()
