"""Faults that have cost online studies their data: those that take a browser to show."""

import json
import time
from urllib.parse import urlencode, urlsplit

import pytest
from helpers.participant import Participant, stored
from helpers.studies import configure, cotrial, serving
from helpers.visitors import ids
from playwright.sync_api import expect

from cotrial import workflows

pytestmark = pytest.mark.slow

HIDE = """state => {
  Object.defineProperty(document, "visibilityState", { value: state, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def sentences(study):
    configure(study, tasks=["cloze"])
    return study


def rows_once_stored(study, person, count):
    """The page sends between trials, so the test goes on until these have arrived."""
    person.answer(2)
    for _ in range(20):
        if len(rows := workflows.responses(study)) >= count:
            return rows[:count]
        person.answer(1)
    raise AssertionError("The trials did not arrive.")


def test_01_no_code_reaches_the_browser_while_saves_are_delayed(words, page):
    held, bodies = [], []
    with serving(words) as url:
        page.route("**/api/answers", held.append)
        person = Participant(page, f"{url}?{urlencode(ids(1))}")
        start = time.monotonic()
        person.answer()
        while time.monotonic() < start + 10:
            bodies += [page.content(), page.request.get(page.url).text()]
            page.wait_for_timeout(500)
        expect(page.get_by_role("status")).to_contain_text("Saving your answers")
        page.unroute_all(behavior="ignoreErrors")
        code = person.finish()
        link = page.get_by_role("link", name="Return to Prolific").get_attribute("href")
    assert link == f"https://app.prolific.com/submissions/complete?cc={code}"
    assert held
    assert bodies
    assert not any(code in body or "prolific.com" in body for body in bodies)
    assert stored(words) == person.log
    assert page.evaluate("localStorage.length") == 0


def test_03_a_gap_is_sent_again_without_being_shown_again(words, page):
    """Something on the way acknowledges one trial, and drops it."""

    def swallow(route):
        route.fulfill(
            json={"stored": [a["sequence"] for a in route.request.post_data_json["answers"]]}
        )

    with serving(words) as url:
        person = Participant(page, url)
        person.answer(7)
        page.route("**/api/answers", swallow, times=1)
        person.answer()
        person.finish()
    assert stored(words) == person.log


def test_04_two_minutes_offline_and_a_closed_tab_lose_nothing(words, page):
    with serving(words) as url:
        page.clock.install()
        person = Participant(page, url)
        person.answer(5)
        page.context.set_offline(True)
        for _ in range(4):
            person.answer(2)
            page.clock.fast_forward(30_000)
        person.lose_one()
        person.page = page.context.new_page()
        page.close()
        person.page.context.set_offline(False)
        person.page.goto(url)
        person.page.get_by_role("link", name="Carry on with the session").click()
        person.answer()
        person.finish()
    assert stored(words) == person.log


def test_04_if_the_server_stays_down_the_page_offers_a_file_that_import_takes(
    words, page, backend, tmp_path
):
    with serving(words) as url:
        person = Participant(page, url)
        person.answer(5)
    person.answer()
    with page.expect_download() as download:
        page.get_by_role("link", name="Save my answers as a file").click()
    expect(page.get_by_role("status")).to_contain_text("send that file to lab@example.org")
    download.value.save_as(file := tmp_path / "answers.json")
    assert "0 are missing" in cotrial("import", words, file).stderr
    assert stored(words) == person.log
    assert workflows.import_responses(words, file).trials == 0
    assert not workflows.responses(words)["completed"].any()  # The debrief is still to come.

    workflows.erase(words, json.loads(file.read_text())["participant"])
    assert "may have withdrawn" in cotrial("import", words, file).stderr


def test_05_a_reload_goes_on_at_the_next_trial_and_flags_the_lags_that_span_it(words, page):
    with serving(words) as url:
        person = Participant(page, url)
        person.answer(9)
        person.lose_one()
        page.reload()
        person.answer()
        person.finish()
    assert stored(words) == person.log
    rows = workflows.responses(words)
    assert (
        rows["unanswered"].to_numpy().nonzero()[0],
        rows["resumed"].to_numpy().nonzero()[0],
    ) == (9, 10)
    spans = [
        n in (9, 10) or (row.exposure > 1 and n - row.lag - 1 <= 9 < n)
        for n, row in enumerate(rows.itertuples())
    ]
    assert sum(spans) > 2
    assert list(rows["interrupted"]) == spans


def test_05_a_cloze_ending_is_neither_skipped_nor_shown_twice(sentences, page):
    configure(sentences, timing={"ending_ms": 1500})
    with serving(sentences) as url:
        person = Participant(page, url)
        frame = person.stimulus()
        page.reload()
        person.press("Start")
        expect(page.locator(".shown")).to_contain_text(frame.partition("___")[0].strip())
        page.reload()
        assert person.stimulus() != frame
    # An owed ending would have opened with "Welcome back".
    assert person.screens == ["Task 1 of 1", "Task 1 of 1", "The practice is over"]


@pytest.mark.parametrize("other", ["tab", "browser"])
def test_06_a_second_tab_or_browser_takes_over(words, page, browser, other):
    configure(words, timing={"fixation_ms": 200})
    with serving(words) as url, browser.new_context() as clean:
        link = f"{url}?{urlencode(ids(1))}"
        person = Participant(page, link)
        person.answer(3)
        second = (page.context if other == "tab" else clean).new_page()
        if other == "tab":
            person.lose_one()
            second.goto(link)
        else:  # The first learns of it when it next sends an answer.
            person.stimulus()
            with second.expect_response("**/api/session*"):
                second.goto(link)
            person.answer(1)
        expect(page.get_by_role("alert")).to_contain_text("another tab or browser")
        page.keyboard.press("f")
        if other == "browser":
            page.wait_for_timeout(500)
            if len(stored(words)) > len(person.log):  # It had begun one more.
                person.log.append(stored(words)[-1])
            second.reload()
        person.page = second
        person.answer()
        person.finish()
    assert stored(words) == person.log


def test_06_lost_acknowledgements_and_a_restart_double_nothing(words, page):
    with serving(words) as url:
        page.route("**/api/answers", lambda route: (route.fetch(), route.abort()))
        person = Participant(page, url)
        person.answer(12)
        page.unroute_all(behavior="wait")
    person.answer(5)
    with serving(words, urlsplit(url).port):
        person.answer()
        person.finish()
    assert stored(words) == person.log


def test_12_a_held_key_answers_once_in_any_layout_and_anticipations_are_flagged(words, page):
    configure(words, timing={"fixation_ms": 400})
    with serving(words) as url:
        person, devtools = Participant(page, url), page.context.new_cdp_session(page)

        def after_reading(action):
            person.stimulus()
            page.wait_for_timeout(150)
            action()
            person.wait_until_gone()

        def key(code, letter):
            devtools.send(
                "Input.dispatchKeyEvent", {"type": "keyDown", "code": code, "key": letter}
            )

        after_reading(lambda: (page.keyboard.press("x"), page.keyboard.down("f")))
        after_reading(
            lambda: (page.keyboard.down("f"), key("KeyJ", "Ж"))
        )  # A second `down` repeats.
        after_reading(lambda: key("KeyY", "F"))  # Caps Lock, on Dvorak.
        expect(page.locator(".word")).to_have_text("+")
        page.keyboard.press("j")
        after_reading(lambda: key("KeyF", "f"))
        rows = rows_once_stored(words, person, 4)
    assert list(rows["key"]) == ["f", "j", "f", "f"]
    assert list(rows["anticipated"]) == [0, 0, 0, 1]


def test_13_nothing_can_suggest_an_earlier_answer(sentences, page):
    with serving(sentences) as url:
        person = Participant(page, url)
        person.answer(1)
        person.stimulus()
        box = page.locator("#stage input")
        for name in ("autocomplete", "autocorrect", "autocapitalize"):
            expect(box).to_have_attribute(name, "off")
        assert box.evaluate("e => [e.spellcheck, e.value, e.name, e.form]") == [False, "", "", None]


def test_14_an_enter_that_confirms_a_composition_does_not_submit(sentences, page):
    with serving(sentences) as url:
        person, devtools = Participant(page, url), page.context.new_cdp_session(page)
        person.stimulus()
        page.keyboard.type("caf")
        devtools.send(
            "Input.imeSetComposition", {"text": "e", "selectionStart": 1, "selectionEnd": 1}
        )
        devtools.send(
            "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "code": "Enter"}
        )
        devtools.send("Input.insertText", {"text": "é"})
        page.keyboard.type("s")
        page.keyboard.press("Enter")
        person.wait_until_gone()
        assert rows_once_stored(sentences, person, 1)["response"][0] == "cafés"


def test_15_a_hidden_tab_pauses_the_study_and_flags_the_trial(sentences, page):
    configure(sentences, timing={"ending_ms": 700})
    with serving(sentences) as url:
        person = Participant(page, url)
        person.answer(1)
        ending = page.locator(".shown").text_content()
        page.evaluate(HIDE, "hidden")
        page.wait_for_timeout(1500)
        page.evaluate(HIDE, "visible")
        expect(page.get_by_role("dialog")).to_contain_text("The study is paused")
        assert page.locator(".shown").text_content() == ending
        person.press("Continue")
        person.answer(2)
        assert list(rows_once_stored(sentences, person, 3)["lost_focus"]) == [0, 1, 0]


def test_16_translation_is_refused_and_changed_text_is_flagged(words, page):
    with serving(words) as url:
        person = Participant(page, url)
        person.answer(1)
        person.stimulus()
        assert page.locator("[data-stimulus]").evaluate("word => word.translate") is False
        page.locator("[data-stimulus]").evaluate("word => (word.innerHTML = '<font>perro</font>')")
        person.answer(2)
        assert list(rows_once_stored(words, person, 3)["text_changed"]) == [0, 1, 0]


def test_20_pasted_and_untyped_answers_are_flagged_and_kept(sentences, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with serving(sentences) as url:
        person = Participant(page, url)
        page.evaluate("navigator.clipboard.writeText('pasted')")
        for enter in (
            lambda: page.keyboard.type("typed"),
            lambda: page.keyboard.press("ControlOrMeta+v"),
            lambda: page.locator("#typed").evaluate("box => (box.value = 'script')"),
        ):
            person.stimulus()
            enter()
            page.keyboard.press("Enter")
            person.wait_until_gone()
        rows = rows_once_stored(sentences, person, 3)
    assert rows[["response", "pasted", "untyped"]].to_numpy().tolist() == [
        *(["typed", 0, 0], ["pasted", 1, 1], ["script", 0, 1])
    ]


def test_dropped_frames_are_counted(words, page):
    with serving(words) as url:
        person = Participant(page, url)
        person.stimulus()
        page.wait_for_timeout(400)
        page.evaluate("for (const start = performance.now(); performance.now() < start + 500; );")
        page.wait_for_timeout(100)
        person.answer(1)
        assert rows_once_stored(words, person, 1)["dropped_frames"][0] >= 10
