"""cotrial's mixed models beside those of lmerTest, glmer, clmm and emmeans.

    python benchmarks/agreement.py [FOLDER]

The models are 100 seeded designs, and ten of real experiments from ../shared/data and from R's
`ordinal` package. R takes about ten minutes over them. With FOLDER, its answers are kept there for
the next run. The tests run a sample of the same comparison.
"""

import sys
import tempfile
from pathlib import Path

from measuring import SHARED, one_thread, use_test_helpers, verdict

one_thread()
use_test_helpers()

from helpers.designs import published_cases, seeded_case
from helpers.reference import agreement, fits_in_r, ordinal_data


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    cases = [*map(seeded_case, range(100)), *published_cases(SHARED, ordinal_data)]
    found = []
    for case, theirs in zip(cases, fits_in_r(cases, folder), strict=True):
        if "error" in theirs:
            print(f"{case.name:16} R stopped: {theirs['error']}")
            continue
        found.append(each := agreement(case, theirs))
        far = ", ".join(f"{k} {gap:.1%}" for k, gap in each.gaps.items() if not gap <= 0.01)
        state = "regular" if each.is_regular else "singular, doubted by R, or another optimum"
        if far or abs(each.lead) > 0.001 or not case.name.startswith("seed"):
            print(f"{case.name:16} {case.family:9} log-likelihood {each.lead:+.4f}  {state}  {far}")

    regular = [each for each in found if each.is_regular]
    leads = [each.lead for each in found]
    print(f"\n{len(found)} fits, {len(regular)} of them regular.")
    print(f"The log-likelihood is from {min(leads):+.5f} to {max(leads):+.3f} of R's.")
    print("The largest gaps among the regular ones:")
    for kind in dict.fromkeys(kind for each in regular for kind in each.gaps):
        print(f"  {kind:24} {max(each.gaps.get(kind, 0) for each in regular):.3%}")
    verdict(
        {
            "never more than 0.01 below R's likelihood": min(leads) >= -0.01,
            "within 1% at a regular optimum": not any(each.problems for each in regular),
        }
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary))
