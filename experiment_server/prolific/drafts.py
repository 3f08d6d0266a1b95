"""The study as Prolific lists it."""

from html import escape
from typing import Any

from cotrial.errors import CotrialError
from cotrial.experiment_server.prolific.links import study_link
from cotrial.experiment_server.prolific.roster import Offer
from cotrial.stimuli.settings import Settings

MIN_HOURLY_RATES = {"GBP": 6, "USD": 8}  # Prolific's own, in the currencies that it pays in.
_BLOCKLIST = "previous_studies_blocklist"
# Each code's type and, if it asks for a return, why. None of them can lead to a rejection.
_CODES = {
    "completed": ("COMPLETED", None),
    "no_consent": ("NO_CONSENT", "You chose not to take part, withdrew, or had taken part before."),
    "incompatible_device": ("INCOMPATIBLE_DEVICE", "The study needs a computer with a keyboard."),
    "failed_check": (
        "FAILED_ATTENTION_CHECK",
        "The questions on the instructions were not passed.",
    ),
}


def draft(settings: Settings, offer: Offer, places: int, earlier: list[str]) -> dict[str, Any]:
    """Those who took an `earlier` study could only be turned away, so they are not offered it."""
    prolific, filters = settings.prolific, list(settings.prolific.filters)
    if earlier:
        own = next((each for each in filters if each.get("filter_id") == _BLOCKLIST), {})
        blocked: Any = own.get("selected_values", [])
        filters = [each for each in filters if each is not own]
        filters.append({"filter_id": _BLOCKLIST, "selected_values": [*{*blocked, *earlier}]})
    body = {
        "name": settings.title,
        "description": escape(prolific.description, quote=False),  # Prolific reads it as HTML.
        "external_study_url": study_link(settings.url),
        "prolific_id_option": "url_parameters",
        "total_available_places": places,
        "estimated_completion_time": offer.minutes,
        "reward": offer.reward_cents,
        "device_compatibility": ["desktop"],
        "peripheral_requirements": [],
        "filters": filters,
        "completion_codes": [
            {"code": offer.codes[name], "code_type": kind, "actions": [_action(reason)]}
            for name, (kind, reason) in _CODES.items()
        ],
    }
    optional = {"project": prolific.project, "is_external_study_url_secure": offer.signed_links}
    return body | {name: value for name, value in optional.items() if value}


def refuse_low_pay(reward_cents: float, minutes: float, currency: str) -> None:
    if (least := MIN_HOURLY_RATES.get(currency.upper())) is None:
        raise CotrialError(
            f"Prolific pays in {' or '.join(MIN_HOURLY_RATES)}, and not in {currency}. Change "
            "`currency` and `hourly_rate` in study.toml, and restart the server."
        )
    if 60 * reward_cents < 100 * least * minutes:
        raise CotrialError(
            f"{reward_cents / 100:.2f} {currency} for {minutes:g} minutes is under Prolific's "
            f"minimum of {least} {currency} an hour. Raise `hourly_rate` in study.toml, and "
            "restart the server."
        )


def refuse_other_currency(currency: str, offer: Offer) -> None:
    """`currency` is that of the study's workspace on Prolific."""
    if currency != offer.currency.upper():
        raise CotrialError(
            f"The consent form promises {offer.currency}, and the workspace on Prolific would pay "
            f"the same number in {currency}. Change `currency` and `hourly_rate` in study.toml and "
            "restart the server, or set `project` to one in another workspace."
        )


def refuse_mismatch(listed: dict[str, Any], offer: Offer) -> None:
    """Participants would be sent back with a code, or promised a pay, that Prolific lacks."""
    codes = {each["code"] for each in listed.get("completion_codes") or ()}
    if offer.codes["completed"] not in codes:
        problem = "does not have the server's completion code"
    elif listed["reward"] < offer.reward_cents:
        problem = "pays less than the consent form promises"
    elif offer.signed_links and not listed.get("is_external_study_url_secure"):
        problem = "does not sign its links, which the server requires"
    else:
        return
    raise CotrialError(
        f"The draft on Prolific {problem}. Edit it there, or run `cotrial prolific create --new`."
    )


def _action(reason: str | None) -> dict[str, str]:
    if reason is None:
        return {"action": "MANUALLY_REVIEW"}
    return {"action": "REQUEST_RETURN", "return_reason": reason}
