"""What a participant's page says and keeps when something goes wrong, in Chromium."""

from contextlib import ExitStack
from urllib.parse import urlencode, urlsplit

import pytest
from helpers.participant import Participant, stored
from helpers.studies import configure, serving
from helpers.visitors import ids, secret_of
from playwright.sync_api import expect

from cotrial import workflows
from cotrial.stimuli.study import Study
from cotrial.workflows.people import all_people

pytestmark = pytest.mark.slow

FULL_STORAGE = """Storage.prototype.setItem = () => {
  throw new DOMException("", "QuotaExceededError");
}"""


def saved_file(page, path):
    with page.expect_download() as download:
        page.get_by_role("link", name="Save my answers as a file").click()
    download.value.save_as(path)
    return path


@pytest.mark.parametrize("storage", ["works", "is full"])
def test_with_the_server_down_the_file_comes_first_and_storage_is_told_truly(
    words, page, tmp_path, storage
):
    if storage == "is full":
        page.add_init_script(FULL_STORAGE)
    page.clock.install()
    with serving(words) as url:
        person = Participant(page, f"{url}?{urlencode(ids(1))}")
        person.answer(3)
    person.answer()
    expect(status := page.get_by_role("status")).to_be_visible()
    page.clock.fast_forward(13_000)
    expect(status).to_contain_text("Before you close or reload this page, save them as a file")
    assert ("kept in this browser" in status.inner_text()) == (storage == "works")
    assert ("they are lost" in status.inner_text()) == (storage == "is full")
    back = page.get_by_role("link", name="Return to Prolific")
    expect(back).to_have_attribute("href", "https://app.prolific.com/")
    workflows.import_responses(words, saved_file(page, tmp_path / "answers.json"))
    assert stored(words) == person.log


def test_a_page_that_cannot_go_on_offers_what_an_earlier_visit_left(words, page, tmp_path):
    with serving(words) as url:
        person = Participant(page, url)
        page.route("**/api/answers", lambda route: route.abort())
        person.answer(4)
        person.lose_one()
        page.route("**/api/session*", lambda route: route.fulfill(status=503))
        page.reload()
        expect(page.get_by_role("heading")).to_have_text("The study cannot go on just now")
        workflows.import_responses(words, saved_file(page, tmp_path / "answers.json"))
    assert stored(words) == person.log


@pytest.mark.parametrize("way", ["the server comes back", "a reload", "the file"])
def test_closing_answers_outlast_a_server_that_is_down(words, page, tmp_path, way):
    with serving(words) as url:
        person = Participant(page, url)
        person.answer()
        page.get_by_label("did you learn first").fill("Tamil")
        page.get_by_label("I am not sure").check()
    person.press("Continue")
    expect(page.get_by_role("status")).to_contain_text("it tries again by itself")
    with ExitStack() as running:
        if way == "the file":
            workflows.import_responses(words, saved_file(page, tmp_path / "answers.json"))
        else:
            address = page.url
            if way == "a reload":
                page.goto("about:blank")
            running.enter_context(serving(words, urlsplit(url).port))
            if way == "a reload":
                page.goto(address)
                expect(page.get_by_label("did you learn first")).to_have_value("Tamil")
                person.press("Continue")
            page.get_by_role("button", name="Finish").wait_for()
    [row] = all_people(Study(words)).participants
    assert (row["question_first_language"], row["question_noticed"]) == ("Tamil", "I am not sure")


def test_someone_who_is_erased_during_the_task_is_told_so(words, page):
    with serving(words) as url:
        person = Participant(page, f"{url}?{urlencode(ids(1))}")
        person.answer(4)
        person.stimulus()
        workflows.erase(words, person.name)
        page.keyboard.press("f")
        for _ in range(20):  # The page reads the server's reply between trials.
            if page.locator("h1", has_text="erased").count():
                break
            page.keyboard.press("f", delay=200)
        expect(page.get_by_role("heading")).to_have_text("Your answers have been erased")
        expect(page.get_by_role("link", name="Return to Prolific")).to_be_visible()
        page.wait_for_function("localStorage.length === 0")


def test_long_instructions_open_at_their_start_and_a_reload_skips_no_screen(words, page):
    paragraphs = [f"Paragraph {number} of the instructions." for number in range(60)]
    configure(words, categorization={"instructions": paragraphs})
    with serving(words) as url:
        person = Participant(page, url)
        expect(page.get_by_role("button", name="Start")).to_be_focused()
        expect(page.get_by_text("Paragraph 0 ")).to_be_in_viewport()
        person.answer(2)
        page.get_by_role("heading", name="The practice is over").wait_for()
        page.reload()
        person.stimulus()
    assert person.screens == ["Task 1 of 1", "Task 1 of 1", "The practice is over"]


def test_an_ending_that_a_released_page_owed_is_still_shown(study, page):
    configure(study, tasks=["cloze"], timing={"ending_ms": 60_000})
    with serving(study) as url:
        person = Participant(page, url)
        owed = '{"text": "The sky was ___.", "answer": "blue"}'
        page.evaluate(f"localStorage.setItem('cotrial {person.name} ending', '{owed}')")
        page.reload()
        person.press("Start")
        expect(page.locator(".shown")).to_have_text("The sky was blue.")


def test_an_owed_ending_is_shown_before_the_next_task(study, page):
    configure(study, tasks=["cloze", "categorization"])
    frames = [
        row
        for row in workflows.schedule(study, "cloze", "interleaved")
        if row["list"] == 1 and row["role"] != "control"
    ]
    page.add_init_script("""
        window.headings = [];
        new MutationObserver(() => {
          const text = document.querySelector("#stage h1")?.textContent;
          if (text && text !== "+" && text !== headings.at(-1)) headings.push(text);
        }).observe(document, { childList: true, subtree: true });
    """)
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(len(frames) - 1)
        person.lose_one()
        page.reload()
        word = person.stimulus()
    ending = frames[-1]["text"].replace("___", frames[-1]["answer"])
    assert page.evaluate("headings") == ["Welcome back", ending, "Task 2 of 2", word]


def test_the_secret_leaves_the_address_bar_of_someone_who_is_signed_in_already(study, page):
    with serving(study) as url:
        for _ in range(2):
            page.goto("about:blank")
            page.goto(f"{url}dashboard#{secret_of(study).value}")
            expect(page.locator(".tiles")).to_be_visible()
            expect(page).to_have_url(f"{url}dashboard")
        page.goto(f"{url}dashboard#{secret_of(study).value}")
        expect(page).to_have_url(f"{url}dashboard")
