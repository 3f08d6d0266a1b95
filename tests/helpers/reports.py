"""Someone to report on, and what a reader sees of a page, without a browser."""

import html
import re

from helpers.visitors import Visitor, application


def take_part(study):
    """Someone who always presses f, and types a formula."""
    with application(study) as app:
        visitor = Visitor(app).start()
        for trial in visitor.session["trials"]:
            visitor.send(trial["sequence"], response="=1+1" if trial["task"] == "cloze" else "f")
    return visitor.name


def page_text(path):
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    body = re.sub("</(li|td|th)>", " ", body)
    return " ".join(html.unescape(re.sub("<[^>]+>", "", body)).split())
