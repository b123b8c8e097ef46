"""A chart of what moves a model's score."""

from hideleaf.analyst.explanation import ExplainResult, PairEffect
from hideleaf.report.charts import GREEN, GREY, ORANGE, chart
from hideleaf.spec.output import PathName

MAX_BARS = 20
MAX_NAME_LENGTH = 64


def draw_explanation(output: PathName, label: str, result: ExplainResult) -> None:
    row = result.row
    reasons = [
        (f"{each.column}: {each.value}", each.weight, each.target) for each in result.features
    ]
    reasons += [(_pair_text(pair), pair.weight, pair.target) for pair in result.pairs]
    strengths = [(" × ".join(each.columns), each.strength) for each in result.columns]
    reasons = sorted(reasons, key=lambda reason: -abs(reason[1]))[:MAX_BARS]
    classes = {target for _, _, target in reasons}
    only = next(iter(classes)) if len(classes) == 1 else "the class shown"
    names = [
        _short(text) + (f" → {target}" if len(classes) > 1 else "") for text, _, target in reasons
    ]
    weights = [weight for _, weight, _ in reasons]
    with chart(output, 9 if row else 14, 1.6 + 0.27 * max(len(reasons), 4)) as figure:
        panels = figure.subplots(1, 1 if row else 2, squeeze=False)[0]
        colours = [GREEN if weight > 0 else ORANGE for weight in weights]
        panels[-1].barh(range(len(names)), weights, color=colours, tick_label=names)
        panels[-1].axvline(0, color=GREY, linewidth=0.8)
        panels[-1].set(
            title=f"The reasons for row {row}" if row else "Strongest values",
            xlabel=f"Change in the log odds of {only}" if only else f"Change in {label}",
        )
        if not row:
            columns, sizes = zip(*strengths[:MAX_BARS], strict=True)
            panels[0].barh(
                range(len(sizes)), sizes, color=GREY, tick_label=list(map(_short, columns))
            )
            panels[0].set(title="Strongest columns", xlabel="Standard deviation of the effect")
        for panel in panels:
            panel.invert_yaxis()


def _short(text: str) -> str:
    return text if len(text) <= MAX_NAME_LENGTH else text[: MAX_NAME_LENGTH - 1] + "…"


def _pair_text(pair: PairEffect) -> str:
    return " × ".join(map("{}: {}".format, pair.columns, pair.values))
