"""Models and their error rates, in words. It needs no extras."""

from collections.abc import Mapping, Sequence

from guard1.recognition.classifiers import Ensemble, Kernel, Linear, Scaling
from guard1.recognition.colour_cascade import ColourCascade
from guard1.recognition.detector import Detector
from guard1.recognition.formula import readable
from guard1.recognition.model import Model
from guard1.recognition.network import Cascade, Network
from guard1.records import FEATURE_NAMES
from guard1.training.gp.pool import occurrences, relevant_features
from guard1.training.metrics import Metrics

_TITLES = {
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "pearson_r": "Pearson's r of counts",
    "map50": "mAP",
    "ap50": "AP",
    "ms_per_image": "Milliseconds an image",
}


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def metrics_table(columns: Mapping[str, Mapping[str, float | None]]) -> str:
    """One column of figures under each heading."""

    def title(name: str) -> str:
        first, *rest = name.split(" ", 1)
        return " ".join([_TITLES.get(first) or first.replace("_", " ").capitalize(), *rest])

    def cell(value: float | None) -> str:
        return "n/a" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}".removesuffix(".000")

    names = dict.fromkeys(name for metrics in columns.values() for name in metrics)
    rows = [[title(name), *(cell(metrics.get(name)) for metrics in columns.values())] for name in names]
    return table([["", *columns], *rows] if any(columns) else rows)


def before_and_after(before: Metrics, after: Metrics) -> str:
    """Two models may find different regions in frames. The rates that rest on those cannot be compared."""
    negatives = {(each.get("true_negatives") or 0) + (each.get("false_positives") or 0) for each in (before, after)}
    hidden = ("balanced_accuracy", "accuracy", "fpr", "true_negatives") if len(negatives) > 1 else ()
    before, after = ({name: value for name, value in each.items() if name not in hidden} for each in (before, after))
    return metrics_table({"before": before, "after": after})


def describe(model: Model) -> str:
    card = model.card
    facts = [
        f"{card.name} (method {card.method})",
        f"Counts {', '.join(card.targets)} at a score above {card.threshold:.3g}; polarity {card.vision.polarity}.",
        *([f"That stands for {', '.join(card.includes)}."] if card.includes else []),
        *(f"Source: {source}" for source in card.sources),
        card.notes,
    ]
    rates = metrics_table({"": card.rates}) if card.rates else ""
    return "\n\n".join(filter(None, ["\n".join(filter(None, facts)), rates, *_scorer(model)]))


def _scorer(model: Model) -> list[str]:
    match scorer := model.scorer:
        case Ensemble():
            relevant = relevant_features(scorer.members)
            use = [
                f"{count} (relevant)" if name in relevant else str(count)
                for name, count in occurrences(scorer.members).items()
            ]
            return [_features(scorer.scaling, "formulas", use), _formulas(scorer)]
        case Linear():
            weights = [f"{weight:.3g}" for weight in scorer.weights]
            return [_features(scorer.scaling, "weight", weights), f"Intercept {scorer.intercept:.3g}."]
        case Kernel():
            use = ["yes" if position in scorer.used else "no" for position in range(len(FEATURE_NAMES))]
            return [
                _features(scorer.scaling, "used", use),
                f"{len(scorer.support)} support vectors; gamma {scorer.gamma:g}.",
            ]
        case Cascade():
            gate = f"Regions with at least {scorer.gate:.0%} of these votes go to the network."
            return [_formulas(scorer.ensemble), gate]
        case ColourCascade():
            adapted = (
                ["A layer fitted to one site's labels corrects their vote, and judges patches."] if scorer.site else []
            )
            return [
                "Three networks find and judge bodies, and give these formulas their terminals.",
                _formulas(scorer.ensemble),
                *adapted,
            ]
        case Detector():
            anchors = ", ".join(f"{width:g} × {height:g}" for width, height in scorer.anchors)
            return [
                f"A detector, trained on {scorer.size_px} px scenes. It sees an image at up to {scorer.zoom:.3g} times "
                f"its size, and at most {scorer.longest_px} px long.\nAnchors: {anchors}."
            ]
        case Network():
            return [f"A network on {scorer.crop_px} px crops."]


def _formulas(ensemble: Ensemble) -> str:
    return "\n".join(
        ["Each formula of the scaled features votes yes where it is above 0:", *map(readable, ensemble.members)]
    )


def _features(scaling: Scaling, heading: str, cells: Sequence[str]) -> str:
    columns = zip(FEATURE_NAMES, scaling.powers, scaling.centre, scaling.spread, cells, strict=True)
    rows = [
        [name, f"({f'x^{power:g}' if power else 'log(x)'} {-centre:+.4g}) / {spread:.4g}", cell]
        for name, power, centre, spread, cell in columns
    ]
    return table([["feature", "scaled as", heading], *rows])
