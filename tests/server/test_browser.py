"""Chromium, with real key presses, against `cotrial serve`."""

import re
import subprocess
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest
from helpers.oracle import traced
from helpers.participant import Participant, stored
from helpers.postgres import free_port
from helpers.studies import configure, cotrial, read_csv, serving, write_csv
from helpers.visitors import ids, secret_of
from playwright.sync_api import expect

from cotrial import workflows

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_every_key_press_reaches_the_export_and_the_model_reads_the_same_words(
    study, page, tiny, tmp_path
):
    words = read_csv(study / "words.csv")
    write_csv(study / "words.csv", [words[0] | {"word": "<b>élan</b>"}, *words[1:]])
    configure(study, exclusions={"min_accuracy": 0})  # Random keys must still fill a place.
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


def test_a_refused_page_takes_no_more_answers(study, page):
    configure(study, tasks=["categorization"], timing={"fixation_ms": 600})
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(3)
        person.stimulus()
        page.route("**/api/answers", lambda route: route.fulfill(status=403), times=1)
        person.answer(1)
        expect(page.get_by_role("alert")).to_be_visible()
        for _ in range(10):
            page.keyboard.press("f", delay=100)
        page.reload()
        person.answer(1)
        person.stimulus()
        assert stored(study) == person.log


def test_every_page_passes_axe_core(study, page):
    """The participant uses the keyboard alone, all the way."""
    axe, checked = (ROOT / "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8"), set()

    def audit():
        kind = page.evaluate(
            "[...document.querySelectorAll('h1')].map(h => h.className || h.textContent).join()"
        )
        if (kind, page.url) not in checked:
            checked.add((kind, page.url))
            page.evaluate(axe)
            found = page.evaluate("axe.run()")["violations"]
            assert [(each["id"], each["nodes"][0]["html"]) for each in found] == []

    with serving(study) as url:
        person = Participant(page, url, audit)
        person.answer(2)
        person.stimulus()
        page.evaluate("dispatchEvent(new Event('blur'))")
        checked.clear()
        person.press("Continue")
        person.answer()
        person.finish()
        own = f"withdraw?participant={person.name}"
        for path in ("", "withdraw", own, "?participant=x", "nowhere", "?STUDY_ID=x", "dashboard"):
            page.goto(url + path)
            audit()
        page.get_by_label("Secret").fill(secret_of(study).value)
        person.press("Sign in")
        page.get_by_label("A pseudonym").fill(person.name)
        person.press("Find")
        person.press("Erase their data")
        expect(page.get_by_role("heading")).to_have_text(f"{person.name} is erased")
        audit()
        page.get_by_role("link", name="Back to the dashboard").press("Enter")
        expect(page.locator(".tiles")).to_contain_text("Erased1")
    assert len(checked) > 12


def test_a_tablet_that_passes_for_a_computer_is_turned_away_before_consent(study, browser):
    with serving(study) as url, browser.new_context(has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        page.goto(url)
        expect(page.get_by_role("heading")).to_have_text(["This study needs a computer"])
        expect(page.get_by_role("button")).to_have_count(0)


def test_behind_nginx_with_tls_under_a_prefix(study, page, nginx, tmp_path):
    """With the location block that the manual gives."""
    configure(study, tasks=["categorization"])
    key, port = tmp_path / "key.pem", free_port()
    certificate = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout {0} -out {0}"
    )
    subprocess.run(certificate.format(key).split(), check=True, capture_output=True)
    manual = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
    with serving(study) as url:
        location = re.search(r"location /study/ \{.*?\}", manual, re.DOTALL)[0]
        folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ "
            + "".join(f"{name}_temp_path {tmp_path}/{name}; " for name in folders)
            + f"access_log off; server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {key}; "
            f"ssl_certificate_key {key}; {location.replace('http://127.0.0.1:8000/', url)} }} }}"
        )
        with subprocess.Popen([nginx, "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as proxy:
            try:
                while proxy.poll() is None and not (tmp_path / "pid").exists():
                    time.sleep(0.05)
                public = f"https://127.0.0.1:{port}/study/"
                person = Participant(page, f"{public}?{urlencode(ids(1))}")
                person.answer()
                person.finish()
                assert page.url == f"{public}?participant={person.name}&via=prolific"
                page.goto(f"{public}dashboard#{secret_of(study).value}")
                expect(page.locator(".tiles")).to_contain_text("low accuracy1")
                expect(page.get_by_text(f"{public}?PROLIFIC_PID=")).to_be_visible()
                assert page.url == f"{public}dashboard"
            finally:
                proxy.terminate()
    cookies = page.context.cookies()
    assert {(c["secure"], c["httpOnly"], c["path"]) for c in cookies} == {(True, True, "/study")}
    assert stored(study) == person.log
