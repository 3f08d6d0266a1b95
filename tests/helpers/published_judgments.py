"""Published judgments, reshaped to a row for each answer."""

from helpers.studies import read_csv

ATTENTION = "attnchk"


def blimp_choices(shared):
    """Those of the pages whose attention check was passed, on the 67 paradigms that were kept. A
    condition's name ends in the place of the acceptable sentence."""
    folder, rows = shared / "judgments" / "blimp", []
    terms = {row["UID"]: row["linguistics_term"] for row in read_csv(folder / "pairs_first100.csv")}
    for page in read_csv(folder / "human_responses.csv"):
        trials = []
        for number in range(1, 6):
            uid, _, place = page[f"Input.item_{number}_condition"].rpartition("ans")
            pair = [page[f"Input.field_{number}_{side}"] for side in (1, 2)]
            text, alternative = pair if place == "1" else pair[::-1]
            chose_text = int(page[f"Answer.Choice{number}"].startswith(f"{place}."))
            trials.append(
                {"participant": page["anonCode"], "uid": uid, "text": text}
                | {"alternative": alternative, "chose_text": chose_text}
            )
        if all(trial["chose_text"] for trial in trials if trial["uid"] == ATTENTION):
            rows += [t | {"linguistics_term": terms[t["uid"]]} for t in trials if t["uid"] in terms]
    return rows


def lau_ratings(shared):
    """The files do not say who gave a rating, so each place in a list stands for a person."""
    return [
        {
            "participant": f"{context}-{place}",
            "item": row["ID"],
            "setting": context,
            "rating": point,
        }
        for context in ("none", "real")
        for row in read_csv(shared / "judgments" / "lau2020" / f"context-{context}-ratings.csv")
        for place, point in enumerate(row["full-ratings"].split(","))
    ]
