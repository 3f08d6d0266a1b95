"""A participant in Chromium, who uses the keyboard alone unless they are given a mouse."""

import random

from cotrial import workflows
from helpers.visitors import RIGHT_IN_ANY

TYPED = ["beach", " Snow. ", "café", "=1+1", "NA", '"a,b"', "<b>x</b>"]


class Participant:
    """Answers whatever is on the screen, and keeps a record of it."""

    def __init__(self, page, url=None, on_page=lambda: None, mouse=False):
        self.page, self.rng, self.log, self.screens = page, random.Random(0), [], []
        self.on_page, self.mouse, self.contexts = on_page, mouse, []
        if url:  # Otherwise the consent form is showing.
            page.goto(url)
        with page.expect_response("**/api/session*") as session:
            self.press("I agree to take part")
            if (
                page.wait_for_selector("fieldset, #stage", state="attached").get_attribute("id")
                != "stage"
            ):
                self.pass_check()
        self.total, self.name = (session.value.json()[key] for key in ("total", "participant"))

    def pass_check(self):
        for label in self.page.locator("fieldset label").all():
            if label.inner_text().endswith(RIGHT_IN_ANY):
                label.locator("input").press("Space")
        self.press("Continue")

    def press(self, name):
        button = self.page.get_by_role("button", name=name)
        button.wait_for(timeout=40_000)
        self.on_page()
        button.press("Enter")

    def stimulus(self):
        """The next word, frame, sentence or question, after any screens that wait for a button."""
        while True:
            element = self.page.wait_for_selector("[data-stimulus], #stage button")
            tag, text = element.evaluate("e => (e.dataset.seen = '', [e.tagName, e.textContent])")
            self.on_page()
            if tag != "BUTTON":
                return text
            heading = self.page.locator("#stage h1").text_content()
            is_context = self.page.locator(".panel").count()
            (self.contexts if is_context else self.screens).append(heading)
            if self.mouse:
                element.click()
            else:
                self.page.keyboard.press("Space" if is_context else "Enter")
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
            elif buttons := self.page.locator(".options button").all():
                given, meaning = self.pick(self.rng.choice(buttons))
            else:
                given = self.rng.choice("fj")
                legend = dict(
                    s.split() for s in self.page.locator("#hint > span").all_inner_texts()
                )
                meaning = legend[given.upper()]
                self.page.keyboard.press(given)
            self.log.append((text, given, meaning))
            self.wait_until_gone()

    def pick(self, button):
        """A point or a sentence. Gives its key and its label, as the screen shows them."""
        label = button.locator("span").text_content()
        key = next(iter(button.locator("kbd").all_text_contents()), label)
        if self.mouse:
            button.click()
        else:
            self.page.keyboard.press(key)
        return key, label

    def lose_one(self):
        """The next trial is on screen, and the test is about to close it."""
        self.log.append((self.stimulus(), "", ""))

    def finish(self):
        self.page.get_by_role("heading", name="A few last questions").wait_for(timeout=40_000)
        self.press("Continue")
        self.press("Finish")
        code = self.page.locator(".code").text_content()
        self.on_page()
        return code


def stored(study):
    rows = workflows.responses(study).fillna({"key": ""}).to_dict("records")
    return [(row["text"], row["key"] or row["response"], row["response"]) for row in rows]
