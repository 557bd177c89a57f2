"""Time each feature beside its baseline or limit: `python -m benchmarks [FEATURE...]`."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path


def main() -> None:
    features = sorted(path.stem[len("time_") :] for path in Path(__file__).parent.glob("time_*.py"))
    print("| What | Time | Beside | Its time | Ratio | Target | Peak memory |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for feature in sys.argv[1:] or features:
        with tempfile.TemporaryDirectory() as scratch:
            for row in import_module(f"benchmarks.time_{feature}").measure(Path(scratch)):
                ratio = row.baseline_s / row.seconds
                target = f"{row.target:g}×" if row.target else ""
                missed = ", missed" if row.target and ratio < row.target else ""
                peak = f"{row.peak_mb:.0f} MB" if row.peak_mb else ""
                print(
                    f"| {row.what} | {_spell(row.seconds)} | {row.baseline} "
                    f"| {_spell(row.baseline_s)} | {_digits(ratio)}× | {target}{missed} | {peak} |",
                    flush=True,
                )


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spell(seconds: float) -> str:
    return f"{_digits(seconds)} s" if seconds >= 1 else f"{_digits(seconds * 1e3)} ms"


if __name__ == "__main__":
    main()
