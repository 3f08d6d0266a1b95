"""A whole session in Firefox and in WebKit, in a real window, with keys from the X server."""

import os
import shutil
import subprocess
import sys
import warnings
from urllib.parse import urlencode

import pytest
from helpers.judgments import choice_rows, judgment_study
from helpers.participant import stored
from helpers.studies import configure, serving
from helpers.visitors import RIGHT, ids
from selenium import webdriver
from selenium.common.exceptions import JavascriptException, StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from cotrial import workflows

pytestmark = pytest.mark.slow

# A dead key, and then GTK's own input method, in which Enter confirms the composition.
COMPOSED = {
    "cafés": ["c", "a", "f", "dead_acute", "e", "s"],
    "naïve": ["n", "a", "ctrl+shift+u", "e", "f", "Return", "v", "e"],
}
TYPED = "return document.activeElement.value"
FOCUSED = """
return document.readyState === "complete" && document.hasFocus() &&
  document.activeElement.tagName === "TEXTAREA";
"""
NEXT = """
const found = document.querySelector("dialog[open] button, #stage button, [data-stimulus]");
if (!found || found.dataset.seen) return null;
if (!found.closest("dialog")) found.dataset.seen = "yes";
return [found.tagName, found.textContent];
"""


@pytest.fixture
def program(require):
    def path(name):
        folders = os.pathsep.join([os.environ["PATH"], f"{sys.prefix}/geckodriver/bin"])
        return shutil.which(name, path=folders) or require(f"there is no {name}")

    return path


@pytest.fixture
def display(program, monkeypatch):
    program("xdotool")
    options = "-displayfd 1 -nolisten tcp -noreset -screen 0 1280x900x24"
    command = [program("Xvfb"), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.setenv("GTK_IM_MODULE", "gtk-im-context-simple")
        monkeypatch.setenv("NO_AT_BRIDGE", "1")
        try:
            subprocess.run(["setxkbmap", "es"], check=True)  # It has a dead key for the accent.
            yield
        finally:
            server.terminate()


@pytest.fixture(params=["firefox", "webkit"])
def driver(request, program, display):
    if request.param == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr")
        options.set_preference("network.dns.disabled", True)
        options.set_preference("focusmanager.testmode", False)
        driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    else:
        service = webdriver.WebKitGTKService(program("WebKitWebDriver"))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Its own.
            driver = webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)
    with driver:
        yield driver


class Person:
    def __init__(self, driver):
        self.driver, self.log = driver, []
        ignored = (JavascriptException, StaleElementReferenceException)
        self.wait = WebDriverWait(driver, 60, 0.02, ignored).until

    def keys(self, *names):
        subprocess.run(["xdotool", "key", *names], check=True)

    def type(self, word):
        """Firefox turns its input method on a moment after a box gets the focus."""
        first, *others = COMPOSED[word]
        self.keys(first)
        self.wait(lambda driver: driver.execute_script(TYPED) == first)
        self.keys(*others)
        self.wait(lambda driver: driver.execute_script(TYPED) == word)

    def open(self, address):
        """There is no window manager to give the new window the keyboard."""
        self.driver.get(address)
        search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "Words and sentences"]
        subprocess.run([*search, "windowfocus", "--sync", "%1"], check=True, timeout=60)

    def click(self, text):
        path = f"//*[self::button or self::label][contains(., '{text}')]"
        self.wait(lambda driver: driver.find_element(By.XPATH, path)).click()

    def focus_textarea(self):
        """A click on a page that is still loading may not give the box the keyboard."""

        def focused(driver):
            driver.find_element(By.TAG_NAME, "textarea").click()
            return driver.execute_script(FOCUSED)

        self.wait(focused)

    def stimulus(self):
        while True:
            tag, text = self.wait(lambda driver: driver.execute_script(NEXT))
            if tag != "BUTTON":
                return text
            if self.driver.find_elements(By.CSS_SELECTOR, "dialog[open]"):  # The study paused.
                self.driver.find_element(By.CSS_SELECTOR, "dialog button").click()
            else:
                self.keys("Return")

    def answer(self, count):
        for _ in range(count):
            if "___" in (text := self.stimulus()):
                given = list(COMPOSED)[len(self.log) % 2]
                self.type(given)
                self.keys("Return")
            else:
                self.keys(given := "fj"[len(self.log) % 2])
            self.log.append((text, given))


def test_a_whole_session_with_a_reload_a_closed_tab_and_composed_input(study, driver):
    configure(study, cloze={"lags": [1], "exposures": 2}, categorization={"exposures": 2})
    total = sum(
        row["list"] == 1 and row["role"] != "control"
        for row in workflows.schedule(study, layout="interleaved")
    )
    with serving(study) as url:
        person, link = Person(driver), f"{url}?{urlencode(ids(1))}"
        person.open(link)
        person.click("I agree to take part")
        for answer in RIGHT:
            person.click(answer)
        person.click("Continue")
        person.answer(6)
        person.log.append((person.stimulus(), ""))
        driver.refresh()
        person.answer(total - 12)

        person.log.append((person.stimulus(), ""))
        closing = driver.current_window_handle
        driver.switch_to.new_window("window")
        opened = driver.current_window_handle
        driver.switch_to.window(closing)
        driver.close()
        driver.switch_to.window(opened)
        person.open(link)
        person.answer(4)

        person.focus_textarea()
        person.type("cafés")
        person.click("Continue")
        person.click("Finish")
        person.wait(lambda driver: driver.find_element(By.LINK_TEXT, "Return to Prolific"))
        person.wait(lambda driver: driver.execute_script("return localStorage.length === 0"))
    assert [row[:2] for row in stored(study)] == person.log
    rows = workflows.responses(study)
    assert list(rows.index[rows["resumed"] == 1]) == [7, total - 4]
    assert rows["rt_ms"].dropna().between(0, 30_000).all()
    assert not rows[["untyped", "pasted", "text_changed"]].any().any()


def test_ratings_after_contexts_by_key_and_by_click(tmp_path, driver):
    study = judgment_study(tmp_path / "study", choice_rows(), scale=11)
    configure(study, title="Words and sentences")
    with serving(study) as url:
        person = Person(driver)
        person.open(url)
        for text in ("I agree to take part", "sounds to me", "Continue"):
            person.click(text)
        for key in ("3", "0", "minus"):
            person.stimulus()
            person.keys(key)
        person.stimulus()
        person.click("7")
        person.wait(lambda driver: driver.find_element(By.TAG_NAME, "textarea"))
    rows = workflows.responses(study)
    assert list(rows["rating"]) == [3, 10, 11, 7]
    assert rows["rt_ms"].between(0, 30_000).all()
