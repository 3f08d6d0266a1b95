"""Factorial studies in Chromium, by keyboard and by mouse."""

import shutil
from pathlib import Path

import pytest
from helpers.judgments import choice_rows, choice_study, judgment_study, rating_rows, rating_study
from helpers.oracle import traced
from helpers.participant import Participant, stored
from helpers.studies import configure, read_csv, serving, write_csv
from playwright.sync_api import expect

from cotrial import workflows

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
OWN = ("item", "role", "length", "clause", "pseudonym", "exposure")


def exported(study, source="people"):
    workflows.export(study, out := study.with_name("out"), xlsx=False)
    return read_csv(out / f"data/source-{source}_data.csv")


def test_ratings_by_key_and_by_mouse_reach_the_export_and_a_model_scored_the_same(
    tmp_path, page, tiny
):
    study, people = rating_study(tmp_path / "study", orders=1), {}
    configure(study, exclusions={"min_accuracy": 0})  # Random ratings must still fill a place.
    with serving(study) as url:
        for mouse in (False, True):
            page.context.clear_cookies()
            person = Participant(page, url, mouse=mouse)
            person.answer()
            people[person.finish()] = person
    lines = traced(study, tiny(), layout="interleaved")
    table, rows = {row["text"]: row for row in rating_rows()}, exported(study)

    for number, (code, person) in enumerate(people.items(), 1):
        own = [row for row in rows if row["agent"] == code]
        assert [(row["text"], row["key"], row["rating"]) for row in own] == person.log
        assert len({rating for _, _, rating in person.log}) > 3
        for row in own:
            assert {n: row[n].removeprefix("'") for n in OWN} == {
                n: str(table[row["text"]][n]) for n in OWN
            }
            assert 0 < float(row["rt_ms"]) < 60_000
        assert len({(row["length"], row["clause"]) for row in own if row["role"] == "target"}) == 4

        scored = [line for line in lines if line["list"] == number]
        assert {line["schedule"] for line in scored} == {row["schedule"] for row in own}
        assert sentences_in(scored) == [text for text, _, _ in person.log[1:]]


def sentences_in(lines):
    """Those whose own probability was taken, as the trace has them."""
    return [text.strip() for line in lines for text in line["options"] if len(text) > 3]


def test_a_forced_choice_follows_its_context_and_outlasts_reloads(tmp_path, page):
    study = choice_study(tmp_path / "study")
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(1)
        expect(page.locator(".shown")).to_contain_text("Yesterday")
        page.reload()  # Its sentences have not been seen, so the trial is still to come.
        person.answer(1)
        person.lose_one()
        page.reload()
        person.mouse = True
        person.answer(1)
        person.finish()
    table, rows = {row["text"]: row for row in choice_rows()}, exported(study)
    assert person.contexts == [table[row["text"]]["context"] for row in rows]
    assert [(row["resumed"], row["unanswered"]) for row in rows] == list(
        zip("0101", "0010", strict=True)
    )
    assert {row["swapped"] for row in rows} == {"0", "1"}
    for row, (_, key, sentence) in zip(rows, person.log, strict=True):
        assert (row["key"], table[row["text"]].get(row["response"], "")) == (key, sentence)
        assert row["chose_text"] == (sentence and str(int(sentence == row["text"])))
        assert row["text_changed"] == "0"


def test_a_click_is_timed_from_the_frame_to_the_press_and_counts_once(tmp_path, page):
    study = rating_study(tmp_path / "study")
    page.add_init_script("""
        window.times = [];
        new MutationObserver(() => {
          if (document.querySelector(".scale")) window.onset ??= document.timeline.currentTime;
          else window.onset = null;
        }).observe(document, { childList: true, subtree: true });
        addEventListener("mousedown", (event) => times.push(event.timeStamp - onset), true);
    """)
    with serving(study) as url:
        person = Participant(page, url)
        person.answer(1)
        person.stimulus()
        page.get_by_role("button", name="2").hover()
        page.mouse.down()
        page.get_by_role("button", name="3").hover()
        page.mouse.up()  # It was dragged away.
        page.get_by_role("button", name="5").click(delay=150)
        person.wait_until_gone()
        person.stimulus()
        page.mouse.down(click_count=2)  # The late half of a double click.
        page.mouse.up(click_count=2)
        page.locator(".sentence").click()
        for key in ("8", "Space", "Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        person.wait_until_gone()
        pressed = page.evaluate("times[1]")
        person.answer(6)
        person.finish()
    rows = workflows.responses(study)
    assert list(rows["rating"][1:3]) == [5, 2]
    assert rows["rt_ms"][1] == pytest.approx(pressed, abs=1)


def test_a_long_scale_takes_other_keyboards_and_fits_a_narrow_window(tmp_path, page):
    rows = [{"text": f"{'Donaudampfschifffahrtsgesellschaft' * 2} {n}."} for n in range(5)]
    study = judgment_study(tmp_path / "study", rows, scale=11)
    # French 6 without Shift, the German minus, the number pad without its lock, and QWERTY's two.
    keys = [("-", "Digit6"), ("-", "Slash"), ("End", "Numpad1"), ("0", "Digit0"), ("-", "Minus")]
    page.set_viewport_size({"width": 360, "height": 640})
    with serving(study) as url:
        person, devtools = Participant(page, url), page.context.new_cdp_session(page)
        for key, code in keys:
            person.stimulus()
            assert page.locator(".scale kbd").all_text_contents() == ["0", "-"]
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            devtools.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code})
            person.wait_until_gone()
        person.finish()
    assert list(workflows.responses(study)["rating"]) == [6, 11, 1, 10, 11]


def test_pauses_early_clicks_and_rewritten_sentences_are_flagged(tmp_path, page):
    study = choice_study(tmp_path / "study")
    with serving(study) as url:
        person = Participant(page, url)
        person.press("Start")
        context = page.locator(".shown").text_content()
        page.evaluate("dispatchEvent(new Event('blur'))")
        page.keyboard.press("Space")  # It ends the pause, and not the context.
        expect(page.get_by_role("dialog")).to_be_hidden()
        person.answer(1)
        assert person.contexts == [context]

        person.stimulus()
        page.locator(".option span").last.evaluate("span => (span.textContent = 'Traduit.')")
        person.answer(1)

        page.locator(".shown").wait_for()
        page.evaluate("""() => {
          new MutationObserver((_, observer) => {
            if (!document.querySelector(".word")) return; // The fixation cross.
            observer.disconnect();
            document.body.dispatchEvent(new MouseEvent("mousedown", { bubbles: true }));
          }).observe(document.querySelector("#jspsych-content"), { childList: true });
        }""")
        person.stimulus()
        page.wait_for_timeout(150)
        person.answer(1)
        person.stimulus()
        page.wait_for_timeout(150)
        person.answer(1)
        person.finish()
    rows = workflows.responses(study)
    assert list(rows["lost_focus"]) == [1, 0, 0, 0]
    assert list(rows["text_changed"]) == [0, 1, 0, 0]
    assert list(rows["anticipated"][2:]) == [1, 0]


@pytest.mark.parametrize("section", [{"scale": 11}, {"response": "choice"}], ids=str)
def test_the_screens_pass_axe_core(tmp_path, page, section):
    study, checked = judgment_study(tmp_path / "study", choice_rows(), **section), []
    axe = (ROOT / "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8")

    def audit():
        if page.locator(".panel").count():
            page.evaluate(axe)
            found = page.evaluate("axe.run()")["violations"]
            checked.append([(each["id"], each["nodes"][0]["html"]) for each in found])

    with serving(study) as url:
        Participant(page, url, audit).stimulus()
    assert checked == [[], []]


def test_the_lexical_decision_example_runs_as_a_latin_square(tmp_path, page):
    study = Path(shutil.copytree(ROOT / "examples/lexical-decision", tmp_path / "study"))
    pairs = [("house", "hovel"), ("water", "wafer"), ("table", "tabor"), ("money", "manor")]
    rows = [
        {"item": number, "role": "target", "often": often, "string": word, "kind": "word"}
        for number, pair in enumerate(pairs)
        for often, word in zip(("common", "rare"), pair, strict=True)
    ]
    others = {"flirp": "practice", "blick": "filler", "wug": "filler"}
    rows += [
        {"item": string, "role": role, "often": "", "string": string, "kind": "nonword"}
        for string, role in others.items()
    ]
    write_csv(study / "strings.csv", rows)
    (study / "consent.md").write_text("# {{ title }}", encoding="utf-8")
    settings = (study / "study.toml").read_text(encoding="utf-8").partition("lags =")[0]
    (study / "study.toml").write_text(f'{settings}factors = ["often"]', encoding="utf-8")
    configure(study, contact="a", ethics="b", timing={"fixation_ms": 0, "feedback_ms": 100})
    with serving(study) as url:
        person = Participant(page, url)
        person.answer()
        person.finish()
    assert stored(study) == person.log
    table = {row["string"]: row for row in rows}
    for row in exported(study):
        own = table[row["text"]]
        assert (row["often"], row["correct"]) == (
            own["often"],
            str(int(row["response"] == own["kind"])),
        )


def test_cloze_without_factors_norms_frames_and_shows_no_ending(study, page):
    frames = [{"frame": f"The {noun} was ___."} for noun in ("sky", "soup", "road")]
    write_csv(study / "frames.csv", frames)
    settings = (study / "study.toml").read_text(encoding="utf-8").partition("[categorization]")[0]
    (study / "study.toml").write_text(settings, encoding="utf-8")
    configure(study, tasks=["cloze"], cloze={"factors": []}, timing={"ending_ms": 60_000})
    with serving(study) as url:
        person = Participant(page, url)
        person.answer()
        person.finish()
    assert stored(study) == person.log
    assert {text for text, _, _ in person.log} == {row["frame"] for row in frames}
    assert {row["correct"] for row in exported(study)} == {""}
