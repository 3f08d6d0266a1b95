"""Public data sets: fetched once, pinned by checksum, kept in the user's cache."""

from dataclasses import dataclass
from pathlib import Path

from cotrial.errors import CotrialError


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    option: str  # The command-line option that takes a local copy instead.

    def fetch(self) -> Path:
        import pooch  # Late: it would slow the start of every command.

        try:
            return Path(pooch.retrieve(self.url, self.sha256, path=pooch.os_cache("cotrial")))
        except OSError:
            problem = "could not be downloaded"
        except ValueError:
            problem = "does not have the expected checksum"
        raise CotrialError(f"{self.url} {problem}. Get a copy and pass it as {self.option} FILE.")
