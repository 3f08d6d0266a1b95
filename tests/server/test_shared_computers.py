"""Two people, in two tabs of one real browser."""

from urllib.parse import urlencode

import pytest
from helpers.participant import Participant
from helpers.studies import configure, serving
from helpers.visitors import ids, secret_of
from playwright.sync_api import expect

from cotrial import workflows
from cotrial.experiment_server.store import overview
from cotrial.stimuli.study import Study
from cotrial.workflows.hosting import served

pytestmark = pytest.mark.slow


@pytest.fixture
def url(study):
    configure(study, tasks=["categorization"], timing={"feedback_ms": 0})
    with serving(study) as address:
        yield address


def link(url, number):
    return f"{url}?{urlencode(ids(number))}"


def keys_by_person(study):
    rows = workflows.responses(study)
    return {
        name: list(zip(own["text"], own["key"], strict=True)) for name, own in rows.groupby("agent")
    }


def pressed(*people):
    return {person.name: [(text, key) for text, key, _ in person.log] for person in people}


def until_the_break(person):
    """Both screens before it have a Start button."""
    person.answer(3)
    while (
        person.page.wait_for_selector("[data-stimulus], #stage button").text_content() != "Continue"
    ):
        person.answer(1)


def test_withdrawal_and_the_consent_copy_are_of_the_person_whose_tab_it_is(study, url, page):
    first = Participant(page, link(url, 1))
    first.answer()
    first.finish()
    second = Participant(page.context.new_page(), link(url, 2))
    second.answer()
    second.finish()

    page.bring_to_front()
    with page.expect_download() as copy:
        page.get_by_role("link", name="Keep a copy").click()
    assert f"this code: {first.name}-" in copy.value.path().read_text(encoding="utf-8")
    page.get_by_role("link", name="Withdraw from the study").click()
    page.get_by_role("button", name="Withdraw and erase").dblclick()
    for _ in range(2):
        expect(page.get_by_role("heading")).to_have_text("You have withdrawn")
        expect(page.get_by_role("link", name="Return to Prolific")).to_be_visible()
        page.reload()
    assert keys_by_person(study) == pressed(second)
    second.page.reload()
    expect(second.page.get_by_role("heading")).to_have_text("Thank you")


@pytest.mark.parametrize("other", ["from Prolific", "by the plain link", "a preview"])
def test_someone_at_a_break_goes_on_in_their_own_session(study, url, page, other):
    first = Participant(page, url if other == "by the plain link" else link(url, 1))
    until_the_break(first)

    tab = page.context.new_page()
    if other == "by the plain link":
        tab.goto(url)
        tab.get_by_role("link", name="That was someone else").click()
    elif other == "a preview":
        tab.goto(f"{url}?preview={secret_of(study).key('preview')}")
    else:
        tab.goto(link(url, 2))
    second = Participant(tab)
    until_the_break(second)

    page.bring_to_front()
    if other == "a preview":
        page.reload()
        expect(page.locator(".banner")).to_have_count(0)
    for person in (first, second):
        person.page.bring_to_front()
        person.answer()
        person.finish()
    assert keys_by_person(study) == (
        pressed(first) if other == "a preview" else pressed(first, second)
    )


def test_each_of_two_open_consent_pages_enrols_its_own_person(study, url, page):
    tabs = [page, page.context.new_page()]
    for number, tab in enumerate(tabs):
        tab.goto(link(url, number))
    people = [Participant(tab) for tab in tabs]
    with served(Study(study)) as host:
        linked = overview.linked_ids(host.database)
    assert {name: each.participant_id for name, each in linked.items()} == {
        person.name: ids(number)["PROLIFIC_PID"] for number, person in enumerate(people)
    }
