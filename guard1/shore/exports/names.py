"""Scientific names for a model's labels."""

from guard1.config.site import Metadata, Taxon

# Gelatinous zooplankton spans several phyla, so a generic label can be no narrower than the kingdom.
_GENERIC = ("jelly", "jellyfish", "gelatinous")
_APHIA_IDS = {
    "Animalia": 2,
    "Cnidaria": 1267,
    "Ctenophora": 1248,
    "Hydrozoa": 1337,
    "Scyphozoa": 135220,
    "Thaliacea": 22626,
}


def named(label: str, metadata: Metadata) -> Taxon | None:
    """None for a label that is neither in the metadata nor well known."""
    if given := next((taxon for taxon in metadata.taxa if taxon.label.lower() == label.lower()), None):
        return given
    name = "Animalia" if label.lower() in _GENERIC else label.capitalize()
    if name not in _APHIA_IDS:
        return None
    # EcoTaxa also has a diatom called Ctenophora.
    ecotaxa_name = "Ctenophora<Animalia" if name == "Ctenophora" else None
    return Taxon(label=label, scientific_name=name, aphia_id=_APHIA_IDS[name], ecotaxa_name=ecotaxa_name)


def kingdom(taxon: Taxon) -> str:
    """It tells the comb jellies from the diatom Ctenophora. Empty for a taxon that is not well known."""
    return "Animalia" if taxon.aphia_id in _APHIA_IDS.values() else ""


def lsid(taxon: Taxon) -> str:
    return f"urn:lsid:marinespecies.org:taxname:{taxon.aphia_id}" if taxon.aphia_id else ""
