"""Chromium, with real key presses, against `cotrial serve`."""

import random
from urllib.parse import urlsplit

import pytest
from helpers.oracle import traced
from helpers.studies import configure, cotrial, read_csv, serving, write_csv
from playwright.sync_api import expect

from cotrial import workflows

TYPED = ["beach", " Snow. ", "café", "=1+1", "NA", '"a,b"', "<b>x</b>"]


class Participant:
    """Answers whatever is on the screen, and keeps a record of it."""

    def __init__(self, page, url):
        self.page, self.rng, self.log, self.screens = page, random.Random(0), [], []
        page.goto(url)
        page.get_by_role("button", name="I agree to take part").click()
        page.wait_for_selector("#stage")
        self.total = page.request.get(f"{url}api/session").json()["total"]

    def stimulus(self):
        """The next word or frame, after any screens that wait for a button."""
        while True:
            element = self.page.wait_for_selector("[data-stimulus], #stage button")
            tag, text = element.evaluate("e => (e.dataset.seen = '', [e.tagName, e.textContent])")
            if tag != "BUTTON":
                return text
            self.screens.append(self.page.locator("h1").text_content())
            self.page.keyboard.press("Enter")
            self.wait_until_gone()

    def wait_until_gone(self):
        self.page.wait_for_selector("[data-seen]", state="detached")

    def answer(self, count=None):
        """By default, all that is left."""
        for _ in range(count or self.total - len(self.log)):
            text = self.stimulus()
            if "___" in text:
                given = meaning = self.rng.choice(TYPED)
                self.page.keyboard.type(given)
                self.page.keyboard.press("Enter")
            else:
                given = self.rng.choice("fj")
                legend = dict(
                    s.split() for s in self.page.locator("#hint > span").all_inner_texts()
                )
                meaning = legend[given.upper()]
                self.page.keyboard.press(given)
            self.log.append((text, given, meaning))
            self.wait_until_gone()

    def finish(self):
        self.page.get_by_role("button", name="Finish").click(timeout=20_000)
        return self.page.locator(".code").text_content()


def stored(study):
    rows = workflows.responses(study).fillna({"key": ""}).to_dict("records")
    return [(row["text"], row["key"] or row["response"], row["response"]) for row in rows]


def test_every_key_press_reaches_the_export_and_the_model_reads_the_same_words(
    study, page, tiny, tmp_path
):
    words = read_csv(study / "words.csv")
    write_csv(study / "words.csv", [words[0] | {"word": "<b>élan</b>"}, *words[1:]])
    people = {}
    with serving(study) as url:
        for _ in range(2):
            page.context.clear_cookies()
            person = Participant(page, url)
            person.answer(person.total - 1)
            width = page.locator("#jspsych-progressbar-inner").evaluate("bar => bar.style.width")
            assert 95 < float(width.removesuffix("%")) < 100
            person.answer(1)
            people[person.finish()] = person
    assert cotrial("export", study, "--out", tmp_path / "out").returncode == 0
    exported = read_csv(tmp_path / "out" / "data" / "source-people_data.csv")
    lines = traced(study, tiny(), layout="interleaved")

    assert {row["response"] for row in exported if row["key"] == "f"} == {"living", "nonliving"}
    for code, person in people.items():
        part = ["The practice is over", "Take a short break"]
        assert person.screens == ["Task 1 of 2", *part, "Task 2 of 2", *part]
        rows = [row for row in exported if row["agent"] == code]
        typed = [row["response"].removeprefix("'") for row in rows]
        assert person.log == [
            (r["text"], r["key"] or t, t) for r, t in zip(rows, typed, strict=True)
        ]
        assert all(0 < float(row["rt_ms"]) < 30_000 for row in rows)
        for row in rows:
            assert row["correct"] == str(int(row["response"].strip(" .").lower() == row["answer"]))

        # The model's last prompt of each episode holds all of that episode's words.
        last = {
            (line["task"], line["episode"]): line
            for task in dict.fromkeys(row["task"] for row in rows)
            for line in lines
            if (line["task"], str(line["list"])) == (task, rows[0]["list"])
            and line["role"] != "control"
        }
        read = []
        for (task, _), line in last.items():
            blocks = (line["context"] + " end.").split("\n\n")[1:]
            practice = sum(row["task"] == task and row["role"] == "practice" for row in rows)
            read += [block.rpartition(" ")[0].removesuffix(":") for block in blocks[practice:]]
        shown = [
            text
            for (text, _, _), row in zip(person.log, rows, strict=True)
            if row["role"] != "practice"
        ]
        assert [text.removesuffix(" ___.") for text in shown] == read
        assert {row["schedule"] for row in rows} == {line["schedule"] for line in lines}


def test_practice_gives_feedback_and_cloze_shows_the_ending(study, page):
    configure(study, timing={"feedback_ms": 700, "ending_ms": 700})
    answers = {row["text"]: row["answer"] for row in workflows.schedule(study)}
    with serving(study) as url:
        person = Participant(page, url)
        for right in (True, False):
            word = person.stimulus()
            page.keyboard.press("f" if (answers[word] == "living") == right else "j")
            expect(page.locator(".feedback")).to_contain_text("Correct" if right else answers[word])
        while "___" not in (frame := person.stimulus()):
            person.answer(1)
        page.keyboard.press("Enter")  # An empty answer is not taken.
        person.answer(1)
        expect(page.locator(".frame")).to_have_text(frame.replace("___", answers[frame]))


def test_answers_outlive_a_dead_server_and_a_closed_tab(study, page):
    configure(study, tasks=["categorization"])
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(5)
    person.answer(5)
    person.page = page.context.new_page()
    page.close()
    with serving(study, urlsplit(url).port):
        person.page.goto(url)
        person.answer()
        person.finish()
    assert stored(study) == person.log
    assert workflows.responses(study)["resumed"].to_numpy().nonzero()[0].tolist() == [10]


def test_lost_acknowledgements_double_nothing_and_hold_back_the_debrief(study, page):
    configure(study, tasks=["categorization"])
    with serving(study) as url:
        page.route("**/api/answers", lambda route: (route.fetch(), route.abort()))
        person = Participant(page, url)
        person.answer()
        expect(page.get_by_role("status")).to_contain_text("Saving your answers")
        page.unroute_all(behavior="wait")
        person.finish()
    assert stored(study) == person.log


def test_keys_count_in_any_layout_and_a_held_key_answers_once(study, page):
    configure(study, tasks=["categorization"], timing={"feedback_ms": 0})
    with serving(study) as url:
        person = Participant(page, url)
        person.stimulus()
        page.keyboard.press("x")
        page.keyboard.down("f")
        person.wait_until_gone()
        person.stimulus()
        page.keyboard.down("f")  # A second `down` is a repeat.
        devtools = page.context.new_cdp_session(page)
        devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "code": "KeyJ", "key": "Ж"})
        person.wait_until_gone()
        person.stimulus()
        with page.expect_response(lambda reply: '"sequence":2' in (reply.request.post_data or "")):
            devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "code": "KeyY", "key": "F"})
    assert [key for _, key, _ in stored(study)] == ["f", "j", "f"]


@pytest.mark.parametrize("cause", ["a refusal", "a second tab"])
def test_a_page_that_has_stopped_takes_no_more_answers(study, page, cause):
    configure(study, tasks=["categorization"], timing={"fixation_ms": 200})
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(3)
        if cause == "a refusal":
            person.stimulus()
            page.route("**/api/answers", lambda route: route.fulfill(status=403), times=1)
            person.answer(1)
        else:
            page.context.new_page().goto(url)
        expect(page.get_by_role("alert")).to_be_visible()
        for _ in range(8):
            page.keyboard.press("f", delay=100)
        page.reload()
        person.answer()
        person.finish()
    assert stored(study) == person.log


def test_a_reload_does_not_skip_a_cloze_ending(study, page):
    configure(study, tasks=["cloze"], timing={"ending_ms": 1500})
    with serving(study) as url:
        Participant(page, url).answer(1)
        ending = page.locator("p.frame").text_content()
        page.reload()
        page.get_by_role("button", name="Start").click()
        expect(page.locator("p.frame")).to_have_text(ending)


def test_the_time_runs_from_the_frame_of_the_word_to_the_key_event(study, page):
    configure(study, tasks=["categorization"], timing={"fixation_ms": 100})
    page.add_init_script("""
        window.times = [];
        new MutationObserver(() => {
          if (!document.querySelector("[data-stimulus]")) return;
          window.onset ??= document.timeline.currentTime;
        }).observe(document, { childList: true, subtree: true });
        addEventListener("keydown", (event) => {
          if (!window.onset) return;
          times.push(event.timeStamp - onset);
          window.onset = null;
          for (const start = performance.now(); performance.now() < start + 40; );
        }, true);
    """)
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(6)
        expected = page.evaluate("times")
        person.answer()
        person.finish()
    assert list(workflows.responses(study)["rt_ms"][:6]) == pytest.approx(expected, abs=1)
