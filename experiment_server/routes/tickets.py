"""How a visitor came, as it was checked on arrival, sealed into the consent page's address.

Nothing is stored before the agreement, and a reload must outlast a signed link's two minutes.
"""

import base64
import json

from cryptography.fernet import Fernet, InvalidToken

from cotrial.experiment_server.secret import Secret, derived
from cotrial.experiment_server.store.participants import Arrival, ProlificIds


class Tickets:
    """A ticket opens only in the browser that it was made for, and hides Prolific's ids."""

    def __init__(self, secret: Secret) -> None:
        self._key = secret.key("entry")

    def sealed(self, arrival: Arrival, token: str) -> str:
        return self._cipher(token).encrypt(json.dumps(arrival).encode()).decode()

    def opened(self, ticket: str, token: str) -> Arrival | None:
        try:
            pseudonym, preview, ids = json.loads(self._cipher(token).decrypt(ticket.encode()))
        except InvalidToken:
            return None
        return Arrival(pseudonym, preview, ProlificIds(*ids) if ids else None)

    def _cipher(self, token: str) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(derived(self._key, token).encode()))
