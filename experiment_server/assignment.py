"""Which condition the next participant gets."""

from collections import Counter
from collections.abc import Mapping, Sequence


def next_condition(lists: Sequence[Sequence[int]], taken: Mapping[int, int]) -> int:
    """`lists` has each condition's list in each task, and `taken` the places filled in each.

    The emptiest lists come first, since a design is balanced over them; then the emptiest
    condition; then the earliest. Without drop-outs that takes the conditions in turn.
    """
    in_condition: Counter[int] = Counter()
    in_list: Counter[tuple[int, int]] = Counter()
    for condition, count in taken.items():
        in_condition[condition % len(lists)] += count
        in_list.update(dict.fromkeys(enumerate(lists[condition % len(lists)]), count))

    def fullness(condition: int) -> tuple[int, int]:
        return sum(in_list[each] for each in enumerate(lists[condition])), in_condition[condition]

    return min(range(len(lists)), key=fullness)
