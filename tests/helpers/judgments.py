"""Small acceptability studies, ready to be served."""

from itertools import product

from cotrial import workflows
from helpers.studies import configure, write_csv

CATCH = {"The soup was too hot to eat.": "high", "Him has forgot to locking door.": "low"}
NOUNS = ("chef", "pilot", "nurse", "<b>clerk</b>")


def rating_rows():
    """A 2 x 2 of four items, with further columns whose names the server has other uses for."""
    rows = [
        {
            "item": number,
            "role": "target",
            "length": length,
            "clause": clause,
            "text": f"{'Who' if length == 'short' else 'What'} said {clause} the {noun} left?",
            "answer": "",
            "pseudonym": f"={noun}",
            "exposure": f"café {number}",
        }
        for number, noun in enumerate(NOUNS, 1)
        for length, clause in product(("short", "long"), ("that", "whether"))
    ]
    others = [("filler", *each) for each in CATCH.items()]
    others += [("filler", "The train stopped.", ""), ("filler", "Rain fell.", "")]
    others += [("practice", "This one is for practice.", "high")]
    blank = dict.fromkeys(rows[0], "")
    for number, (role, text, answer) in enumerate(others):
        rows.append(blank | {"item": f"f{number}", "role": role, "text": text, "answer": answer})
    return rows


def choice_rows():
    return [
        {
            "item": number,
            "context": f"Yesterday I met a {noun}.",
            "text": f"The {noun} was tired.",
            "alternative": f"The {noun} were tired.",
        }
        for number, noun in enumerate(NOUNS, 1)
    ]


def judgment_study(folder, rows, **section):
    workflows.init(folder, template="acceptability")
    write_csv(folder / "items.csv", rows)
    settings = (folder / "study.toml").read_text(encoding="utf-8").partition("[acceptability]")[0]
    (folder / "study.toml").write_text(settings, encoding="utf-8")
    configure(
        folder,
        contact="lab@example.org",
        ethics="the test's ethics board",
        acceptability=section,
        timing={"fixation_ms": 0},
    )
    return folder


def rating_study(folder, **section):
    return judgment_study(folder, rating_rows(), factors=["length", "clause"], **section)


def choice_study(folder, **section):
    return judgment_study(folder, choice_rows(), response="choice", **section)
