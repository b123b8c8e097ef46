"""The demo's last chapter: outputs that anyone may have, and how the three paths compare."""

from pathlib import Path

from hideleaf import audit, evaluate, explain, plan, protect, synthesize, train
from hideleaf.tour.story import DemoChapter, DemoStep


def tell(folder: Path) -> DemoChapter:
    people, new_people, key = (folder / n for n in ("people.csv", "new_people.csv", "owner.key"))
    model, synthetic = folder / "private.safetensors", folder / "synthetic.csv"
    (ledger := folder / "people.ledger").unlink(missing_ok=True)
    trained = train(people, label="income", epsilon=1, ledger=ledger, budget=2, output=model)
    explain(model, plot=folder / "effects.png")
    made = synthesize(people, label="income", epsilon=1, ledger=ledger, output=synthetic)
    attack = audit(model, original=people, holdout=new_people)
    train(synthetic, label="income", key=key, output=folder / "from_synthetic.safetensors")
    plan(people, label="income", epsilon=1, output=folder / "local.toml")
    protect(people, plan=folder / "local.toml", output=folder / "local.parquet")
    train(folder / "local.parquet", output=folder / "local.safetensors")
    aucs = {
        name: evaluate(folder / f"{name}.safetensors", new_people, key=own).auc or 0.0
        for name, own in {
            "model": key,
            "private": None,
            "from_synthetic": key,
            "local": None,
        }.items()
    }
    paths = [
        ["The recipient", "A hashed release", "None"],
        ["The owner", "A private model", "Central epsilon 1"],
        ["The owner", "A synthetic table", "Central epsilon 1"],
        ["Nobody", "A randomized release", "Local epsilon 1"],
    ]
    steps = [
        DemoStep(
            "An owner who can run code on the clear table needs no plan or key. Noise on totals "
            f"gives {trained.privacy}, and covers all but the column names. The file effects.png "
            "shows what the model learned. A ledger keeps the runs within one budget.",
            [
                "hideleaf train people.csv --label income --epsilon 1 --ledger people.ledger "
                "--budget 2 -o private.safetensors",
                "hideleaf explain private.safetensors --plot effects.png",
            ],
        ),
        DemoStep(
            f"The rest of the budget buys {made.rows:,} made-up rows, for any tool.",
            [
                "hideleaf synthesize people.csv --label income --epsilon 1 --ledger people.ledger "
                "-o synthetic.csv"
            ],
        ),
        DemoStep(
            "Can the model tell who was in the table? An attack has an AUC of "
            f"{attack.auc:.2f}, where a coin has 0.50.",
            ["hideleaf audit private.safetensors --original people.csv --holdout new_people.csv"],
        ),
        DemoStep(
            "So whom do you trust? Here is each path, with its model's AUC on the same new rows.",
            table=[
                ["Trusted", "What leaves", "Guarantee", "AUC"],
                *([*path, f"{auc:.3f}"] for path, auc in zip(paths, aucs.values(), strict=True)),
            ],
        ),
    ]
    names = "hashed_auc", "auc", "synthetic_auc", "local_auc"
    figures = dict(zip(names, aucs.values(), strict=True), attack_auc=attack.auc)
    return DemoChapter("Hand anyone a model, or a table", steps, figures)
