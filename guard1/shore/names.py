"""Scientific names for the labels of a model or a reviewer."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from guard1.config.site import CarbonRelation, Metadata, Taxon
from guard1.shore.deployment import Deployment


class Group(NamedTuple):
    # The nearest group here that holds it.
    within: str
    # What people call it, in the singular.
    labels: str
    aphia_id: int | None = None


# An identifier is given only where it has been checked. OBIS matches the others by name.
_GROUPS = {
    # Gelatinous zooplankton spans several phyla, so a generic label can be no narrower than the kingdom.
    "Animalia": Group("", "jelly, jellyfish, gelatinous", 2),
    "Cnidaria": Group("Animalia", "cnidarian, medusa", 1267),
    "Hydrozoa": Group("Cnidaria", "hydrozoan, hydromedusa", 1337),
    "Siphonophorae": Group("Hydrozoa", "siphonophore, siphonophora"),
    "Narcomedusae": Group("Hydrozoa", "narcomedusa"),
    "Trachymedusae": Group("Hydrozoa", "trachymedusa"),
    "Scyphozoa": Group("Cnidaria", "scyphozoan, scyphomedusa", 135220),
    "Cubozoa": Group("Cnidaria", "cubozoan, cubomedusa, box jelly, box jellyfish"),
    "Ctenophora": Group("Animalia", "ctenophore, comb jelly", 1248),
    "Cydippida": Group("Ctenophora", "cydippid"),
    "Lobata": Group("Ctenophora", "lobate"),
    "Beroida": Group("Ctenophora", "beroid"),
    "Thaliacea": Group("Animalia", "thaliacean", 22626),
    "Salpida": Group("Thaliacea", "salp"),
    "Doliolida": Group("Thaliacea", "doliolid"),
    "Pyrosomatida": Group("Thaliacea", "pyrosome"),
    "Appendicularia": Group("Animalia", "appendicularian, larvacean"),
    "Chaetognatha": Group("Animalia", "chaetognath, arrow worm"),
}
_NAMES = {
    spelling: name
    for name, group in _GROUPS.items()
    for label in [name.lower(), *group.labels.split(", ")]
    for spelling in (label, f"{label}s", re.sub("y$", "ies", label), re.sub("a$", "ae", label))
}


def named(label: str, metadata: Metadata) -> Taxon | None:
    """None for a label that is neither named in the metadata nor well known."""
    given = _given(label, metadata) or Taxon(label=label)
    if given.scientific_name:
        return given
    if not (name := _NAMES.get(re.sub(r"[\s_-]+", " ", label.lower()))):
        return None
    # EcoTaxa also has a diatom called Ctenophora.
    ecotaxa_name = given.ecotaxa_name or ("Ctenophora<Animalia" if name == "Ctenophora" else None)
    return replace(
        given, scientific_name=name, aphia_id=given.aphia_id or _GROUPS[name].aphia_id, ecotaxa_name=ecotaxa_name
    )


def carbon_relation(label: str | None, deployment: Deployment) -> CarbonRelation | None:
    """That of all animals together is the one given for the model's only label."""
    label = label or (deployment.taxa[0] if len(deployment.taxa) == 1 else None)
    return given.carbon if label and (given := _given(label, deployment.metadata)) else None


def _given(label: str, metadata: Metadata) -> Taxon | None:
    return next((taxon for taxon in metadata.taxa if taxon.label.lower() == label.lower()), None)


def kingdom(taxon: Taxon) -> str:
    """It tells the comb jellies from the diatom Ctenophora. Empty for a taxon that is not well known."""
    group = _GROUPS.get(taxon.scientific_name)
    return "Animalia" if group and taxon.aphia_id in (None, group.aphia_id or taxon.aphia_id) else ""


def may_overlap(first: Taxon, second: Taxon | None) -> bool:
    """Whether one animal could be of both. What lies within a well-known taxon is known only of the others here."""
    # A genus holds its species.
    ours, theirs = (taxon.scientific_name.partition(" ")[0] if taxon else "" for taxon in (first, second))
    if ours in _GROUPS and theirs in _GROUPS:
        return ours in _lineage(theirs) or theirs in _lineage(ours)
    return ours == theirs or ours in _GROUPS or theirs in _GROUPS


def _lineage(name: str) -> list[str]:
    return [name, *_lineage(_GROUPS[name].within)] if name else []


def lsid(taxon: Taxon) -> str:
    return f"urn:lsid:marinespecies.org:taxname:{taxon.aphia_id}" if taxon.aphia_id else ""
