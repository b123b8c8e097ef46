"""Models from drafted plans, with the label inside the epsilon; and strings with no list.

python benchmarks/sampled_questions.py models --data DIR [--only adult] [--epsilons 1 4]
python benchmarks/sampled_questions.py strings [--runs N]
"""

import argparse
import logging
import multiprocessing
import tempfile
from pathlib import Path

import measuring

LABELS = {
    "adult": "income",
    "bank": "y",
    "criteo": "Label",
    "avazu": "click",
    "amazon": "ACTION",
    "flights": "late",
}
PEOPLE, STRINGS, WANTED_SHARE = 1_000_000, 20_000, 0.015
PAGES = 'format = 1\n[columns.page]\nmethod = "discover"\nepsilon = 4\n'


def models(options, folder):
    import numpy as np
    import pandas as pd

    import hideleaf

    plan, release, model = (folder / name for name in ("plan.toml", "r.parquet", "m.safetensors"))
    for name in options.only or LABELS:
        train, test = (options.data / f"learn/{name}_{part}.csv.gz" for part in ("train", "test"))
        known, later = (
            pd.read_csv(each, usecols=[LABELS[name]]).iloc[:, 0] for each in (train, test)
        )
        constant = -np.log(later.map(known.value_counts(normalize=True))).mean()
        for epsilon in options.epsilons:
            asked = {"label": LABELS[name], "epsilon": epsilon, "design": options.design}
            design, figures = hideleaf.plan(train, output=plan, **asked).design, []
            for _ in range(options.runs or 10):
                hideleaf.protect(train, plan=plan, output=release)
                informative = hideleaf.train(release, output=model).details["informative"]
                scores = hideleaf.evaluate(model, test)
                figures.append((scores.auc, scores.log_loss / constant, informative))
            auc, ratio, informative = np.mean(figures, axis=0)
            print(
                f"{name} at {epsilon:g}, {design}: AUC {auc:.3f}, log loss {ratio:.3f} of a "
                f"constant's (at worst {np.max(figures, axis=0)[1]:.3f}); told from one in "
                f"{informative:.0%}",
                flush=True,
            )


def write_pages(folder, run):
    """Release Zipf's law over addresses that share their starts. Return each one's share."""
    import numpy as np
    import pyarrow as pa

    import hideleaf

    generator, letters = np.random.default_rng(run), list("abcdefghijklmnopqrstuvwxyz./-é")
    starts = generator.choice(["", "www.", "https://", "https://www."], STRINGS)
    ends = ("".join(generator.choice(letters, size)) for size in generator.integers(3, 33, STRINGS))
    pages = list(
        dict.fromkeys(
            (a + b).encode()[:32].decode(errors="ignore") for a, b in zip(starts, ends, strict=True)
        )
    )
    odds = 1 / np.arange(1, len(pages) + 1)
    held = generator.choice(len(pages), PEOPLE, p=odds / odds.sum())
    (folder / "plan.toml").write_text(PAGES)
    table = pa.table({"page": pa.array(pages).take(held)})
    hideleaf.protect(table, plan=folder / "plan.toml", output=folder / "r.parquet")
    return {
        page: count / PEOPLE
        for page, count in zip(pages, np.bincount(held).tolist(), strict=False)
        if count
    }


def strings(options, folder):
    runs, missed, false_runs, covered, timed, promised = options.runs or 20, 0, 0, [], [], []
    # This process stays small, so that the decoder's memory is its own.
    with multiprocessing.Pool(1) as pool:
        for run in range(runs):
            truth = pool.apply(write_pages, (folder, run))
            timed.append(
                measuring.hideleaf("reconstruct", folder / "r.parquet", "--column", "page")
            )
            found = {each["value"]: each["interval"] for each in timed[-1].result["bins"]}
            smallest = timed[-1].result["smallest_share"]
            missed += sum(
                share >= WANTED_SHARE and page not in found for page, share in truth.items()
            )
            promised += [
                page in found for page, share in truth.items() if smallest <= share < WANTED_SHARE
            ]
            false_runs += not found.keys() <= truth.keys()
            covered += [low <= truth.get(page, 0) <= high for page, (low, high) in found.items()]
    print(f"{runs} runs: {missed} common strings missed; {false_runs} runs with a false find")
    print(f"{sum(promised)} of {len(promised)} found between {smallest:.2%} and {WANTED_SHARE:.1%}")
    print(f"{len(covered) / runs:.1f} in a run; coverage {sum(covered) / len(covered):.1%}")
    print(
        f"At most {max(r.seconds for r in timed):.1f} s, {max(r.megabytes for r in timed):.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["models", "strings"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--epsilons", nargs="*", type=float, default=[0.5, 1, 4, 16, 50])
    parser.add_argument("--design")
    parser.add_argument("--runs", type=int)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        {"models": models, "strings": strings}[given.part](given, Path(temporary))
