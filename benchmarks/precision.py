"""What rounding costs.

Several models take blocked categorization in each dtype, and the error that cotrial's check finds
on its sample is set beside the error on those trials. Then SmolLM2-360M takes 12 blocked words in
bfloat16 and in float32, to show what is left of the error in the estimates of priming.
"""

import tempfile
from pathlib import Path

import numpy as np
from measuring import runner_for

from cotrial import workflows
from cotrial.analysis.repetition.models.differences import model_priming
from cotrial.model_eval.vetting import MAX_PRECISION_ERROR, precision_error
from cotrial.stimuli.paradigms.categorization import Categorization

MODEL = "HuggingFaceTB/SmolLM2-360M"
CHECKED = (
    *("EleutherAI/pythia-70m", "distilbert/distilgpt2"),
    *("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
)


def margins(model, folder, dtype):
    """Straight from the runner, which scores a model that `run` would refuse."""
    runner, given = runner_for(
        model, folder, "categorization", "blocked", 4, dtype=dtype, warm=False
    )
    episodes = runner.take(given, runner.measure(given))
    return runner.backend.model, np.array([row["margin"] for rows in episodes for row in rows])


def compare_with_the_check():
    with tempfile.TemporaryDirectory() as folder:
        workflows.init(folder)
        for name in CHECKED:
            exact = margins(name, Path(folder), "float64")[1]
            for dtype in ("float32", "float16", "bfloat16"):
                model, found = margins(name, Path(folder), dtype)
                errors = abs(found - exact)
                line = f"{name}, {dtype}: off by {errors.mean():.4f}, {errors.max():.4f} at most"
                if dtype != "float32":
                    error = precision_error(model)
                    verdict = "refused" if error > MAX_PRECISION_ERROR else "accepted"
                    line += f"; the sample by {error:.3f}: {verdict}"
                print(line, flush=True)


def responses(dtype):
    with tempfile.TemporaryDirectory() as folder:
        workflows.init(folder)
        workflows.run(
            folder, [MODEL], task="categorization", layout="blocked", limit=48, dtype=dtype
        )
        return workflows.responses(folder)


def main():
    compare_with_the_check()
    tables = {dtype: responses(dtype) for dtype in ("float32", "bfloat16")}
    errors = (tables["float32"]["margin"] - tables["bfloat16"]["margin"]).abs()
    print(f"Margins differ by {errors.mean():.3f} on average, and {errors.max():.3f} at most")
    for dtype, rows in tables.items():
        priming = model_priming(rows, Categorization.model_measure, "adjusted")
        mean, slope = priming.mean, priming.lag_slope
        print(
            f"{dtype}: adjusted priming {mean.value:+.3f} (SE {mean.se:.3f}), "
            f"lag slope {slope.value:+.4f} (SE {slope.se:.4f})"
        )


if __name__ == "__main__":
    main()
