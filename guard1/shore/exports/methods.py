"""A methods paragraph for a paper. Every number in it is from the deployment's own record and review."""

from collections.abc import Iterator

from guard1 import __version__
from guard1.config.site import View
from guard1.logbook.labels import OTHER
from guard1.records import Lighting
from guard1.shore.abundance import BIOVOLUME
from guard1.shore.names import carbon_relation
from guard1.shore.optics import LIGHTS, field_of_view_in_water_deg
from guard1.shore.report.compared import Compared
from guard1.shore.report.contents import Contents
from guard1.shore.statistics.bands import Band
from guard1.shore.sun import has_position
from guard1.shore.water import WATER
from guard1.shore.wording import counted, duration, figure, when, whole

_PAPER = (
    "Corgnati, L. et al. (2016). Looking inside the ocean: toward an autonomous imaging system for monitoring "
    "gelatinous zooplankton. Sensors 16(12), 2124. doi:10.3390/s16122124"
)
_LIGHT_WORDS = {"daylight": "by daylight", "lamp": "by lamp or flash", "unknown_lighting": "in unrecorded light"}


def methods(contents: Contents) -> str:
    parts = _imaging, _counting, _volume, _validation, _taxa_and_sizes, _water
    paragraph = " ".join(sentence for part in parts for sentence in part(contents))
    runs = contents.deployment.runs
    sources = dict.fromkeys(source for run in runs for source in run.model_card.get("sources", ()))
    trained = ["", "The model was trained on", *sources] if sources else []
    return "\n".join([paragraph, "", "References", _PAPER, *trained, ""])


def comparison_methods(compared: Compared) -> str:
    sentences = [
        "Deployments were compared by the ratio of their mean abundances, over the hours in which both had a usable "
        "frame, or over such days where either shot less than once an hour. Its 95% interval takes their errors, those "
        "of calibration included, as independent."
    ]
    ratios = compared.ratios
    for row in ratios[ratios["taxon"] == "all"].itertuples() if len(ratios) else ():
        sentences.append(
            f"Over {duration(row.shared_s)}, the ratio of {row.second_name} to {row.first_name} was "
            f"{figure(row.ratio)} ({figure(row.ratio_low)} to {figure(row.ratio_high)})."
        )
    return " ".join([*sentences, *compared.cautions()]) + "\n"


def _imaging(contents: Contents) -> Iterator[str]:
    frames, outages, totals = contents.deployment.frames, contents.outages, contents.ecology.whole
    where = f" at {' to '.join(contents.places())}" if contents.places() else ""
    where += f", at a depth of {contents.depth()}," if contents.depth() else ""
    yield (
        f"Gelatinous zooplankton was counted in underwater images taken{where} from {when(outages.first_s)} to "
        f"{when(outages.last_s)} UTC."
    )
    least_s, usual_s, most_s = frames["weight_s"].quantile([0, 0.5, 1])
    varied = f" (from {_interval(least_s)} to {_interval(most_s)})" if frames["interval_s"].nunique() > 1 else ""
    runs = contents.deployment.runs
    windows = (
        (runs[-1].config.get("shooting") or {}).get("windows") if runs and frames["interval_s"].notna().any() else ()
    )
    within = f", within {' and '.join(windows)} UTC" if windows else ""
    yield f"The usual interval between frames was {_interval(usual_s)}{varied}{within}."
    lit = [(frames["lighting"][frames["usable"]] == kind).sum() for kind in (Lighting.LAMP, Lighting.FLASH)]
    lights = [f"{whole(number)} by {name}" for number, name in zip(lit, ("lamp", "flash"), strict=True) if number]
    yield (
        f"Of {counted(totals['frames'], 'frame')}, {whole(totals['usable_frames'])} could be judged"
        f"{f' ({_listed(lights)})' if lights else ''}, and {whole(totals['doubtful_frames'])} of those had a quality "
        "flag. Time without a usable frame was treated as a gap, never as zero."
    )
    if lost := [gap for gap in outages.gaps if not gap.is_planned]:
        total_s = sum(gap.end_s - gap.start_s for gap in lost)
        yield f"{counted(len(lost), 'unplanned gap')} took {duration(total_s)} in all."


def _counting(contents: Contents) -> Iterator[str]:
    deployment = contents.deployment
    versions = _listed(list(dict.fromkeys(run.version for run in deployment.runs))) or "of an unknown version"
    yield (
        f"Animals were detected by guard1 {versions}, which follows the GUARD1 system (Corgnati et al. 2016), with the "
        f"model {deployment.models() or 'unrecorded'}. That gave "
        f"{counted(contents.ecology.whole['count'], 'detection')}. Abundance was estimated with guard1 {__version__}, "
        "as the mean over frames, each weighted by the time that it stands for."
    )


def _volume(contents: Contents) -> Iterator[str]:
    deployment, frames = contents.deployment, contents.deployment.frames
    if contents.ecology.unit != "per m³":
        yield "The imaged volume was not calibrated in every light, so abundance is given per frame."
        return
    volumes = frames["volume_m3"][frames["usable"]].groupby(frames["light"]).mean()
    views = {LIGHTS[light]: getattr(deployment.calibration, LIGHTS[light]) for light in volumes.index}
    described = [
        f"{figure(volume_m3)} m³ {_LIGHT_WORDS[light]} ({_basis(view)})"
        for (light, view), volume_m3 in zip(views.items(), volumes, strict=True)
    ]
    angle_deg = field_of_view_in_water_deg(deployment.calibration)
    is_ranged = angle_deg and any(not view.volume_m3 for view in views.values())
    view = f", with a field of view of {angle_deg:.1f}° in water" if is_ranged else ""
    yield f"One frame covered {_listed(described)}{view}."


def _basis(view: View) -> str:
    def doubted(name: str) -> str:
        return f"{getattr(view, name):g}" + (f" ± {view.doubts()[name]:g}" if name in view.doubts() else "")

    if view.volume_m3:
        return f"measured as {doubted('volume_m3')} m³ for the whole frame"
    return f"a range of {doubted('near_m')} to {doubted('far_m')} m"


def _validation(contents: Contents) -> Iterator[str]:
    review, statuses = contents.abundance.review, contents.ecology.series["status"]
    covered = "counting noise and patchiness"
    if len(review.sample) or review.searched:
        is_counted, is_animal = review.sample["band"] == Band.COUNTED, review.sample["label"] != OTHER
        yield (
            f"A stratified random sample of {counted(len(review.sample), 'object')} was reviewed, and "
            f"{counted(len(review.searched), 'random frame', 'was', 'were')} searched whole. Of "
            f"{counted(is_counted.sum(), 'reviewed detection')}, {whole((is_counted & is_animal).sum())} showed a "
            f"gelatinous animal, as did {whole((~is_counted & is_animal).sum())} of "
            f"{counted((~is_counted).sum(), 'other object')}."
        )
    if corrected := (statuses == "corrected").sum():
        raw = (statuses == "unvalidated").sum()
        bins, where = "", ""
        if raw:
            bins = f" in {whole(corrected)} of {counted(corrected + raw, contents.ecology.by)}; the others are raw"
            where = ", where counts are corrected,"
        yield (
            "Counts were corrected for false and missed animals by Bayesian logistic regression and "
            f"post-stratification{bins}."
        )
        covered = f"counting noise, patchiness and{where} the error of the correction"
    else:
        yield "The counts are raw: they were not corrected for the classifier's errors."
    doubt = "They also cover the stated doubt about the volume (± is one standard deviation)."
    yield f"Intervals are at 95%, and cover {covered}."
    if contents.ecology.unit == "per m³":
        yield doubt if contents.has_volume_doubt() else "They do not cover an error in the imaged volume."


def _taxa_and_sizes(contents: Contents) -> Iterator[str]:
    composition = contents.abundance.composition
    if composition.taxa:
        named = _listed([f"{name} {number}" for name, number in composition.labelled.items()])
        yield (
            "Abundance was divided among taxa by regressing the names of "
            f"{counted(composition.labelled.sum(), 'animal')} in that sample ({named}) on time, light and depth."
        )
    if BIOVOLUME in contents.ecology.whole:
        yield (
            "Biovolume takes each body as a prolate spheroid of its measured length and width. Where the range of each "
            "animal is unknown, sizes were deconvolved on the assumption that animals are spread evenly through the "
            "imaged volume."
        )
        for taxon in [None, *contents.abundance.taxa]:
            if it := carbon_relation(taxon, contents.deployment):
                yield (
                    f"The carbon of {taxon or 'all animals'}, in {it.carbon_unit.replace('u', 'µ')}, was taken as "
                    f"{it.factor:g} L^{it.exponent:g}, with the length L in {it.length_unit}"
                    f"{f' ({it.source})' if it.source else ''}; the intervals do not cover an error in that relation."
                )


def _water(contents: Contents) -> Iterator[str]:
    means = contents.figures["abundance"].numbers.filter(WATER)
    for source, names in (("the instrument", means.filter(regex="^(?!ctd_)")), ("a CTD", means.filter(regex="^ctd_"))):
        if titles := [WATER[name].title.partition(" (")[0].lower() for name in names]:
            yield f"Readings of {_listed(titles)} from {source} were averaged into the same bins."
    if has_position(contents.deployment):
        yield "Day is from sunrise to sunset at the site."


def _interval(interval_s: float) -> str:
    return f"{figure(interval_s)} s" if interval_s < 120 else duration(interval_s)


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
