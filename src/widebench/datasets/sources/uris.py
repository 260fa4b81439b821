"""Every kind of source, and the names such as geo:GSE42861 that reach one without a registry entry."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from widebench.data.reading.formats.formats import stem_and_format
from widebench.datasets.addresses import file_name, public_address
from widebench.datasets.sources.crops import CropPanel
from widebench.datasets.sources.files import Dryad, GitHub, LocalFile, Url, WheelFile, Zenodo
from widebench.datasets.sources.fusionai import FusionAI
from widebench.datasets.sources.gdc import Gdc
from widebench.datasets.sources.geo import Geo
from widebench.datasets.sources.metaml import Metaml
from widebench.datasets.sources.mgnify import Mgnify
from widebench.datasets.sources.molecules import Chembl, Tdc
from widebench.datasets.sources.openml import OpenML
from widebench.datasets.sources.source import Source, validated
from widebench.datasets.sources.wheel import WheelTable
from widebench.errors import UserError

_RECIPES = (Chembl, CropPanel, FusionAI, Gdc, Geo, Metaml, Mgnify, OpenML, Tdc, WheelTable)
_FILES = (Dryad, GitHub, LocalFile, Url, WheelFile, Zenodo)
KINDS: dict[str, type[Source]] = {source.model_fields["kind"].default: source for source in (*_RECIPES, *_FILES)}
# What follows the colon, and an example. Any other setting of the source may come after a "?".
_FORMS = {
    "openml": (r"(?P<id>\d+)", "1458"),
    "gdc": (r"(?P<project>[\w.-]+)", "TCGA-BRCA"),
    "geo": (r"(?P<series>GSE\d+)(-(?P<platform>GPL\d+))?", "GSE42861"),
    "mgnify": (r"(?P<study>MGYS\d+)", "MGYS00005384"),
    "tdc": (r"(?P<file>\d+)", "4259566"),
    "chembl": (r"(?P<target>CHEMBL\d+)", "CHEMBL206"),
    "metaml": (r"(?P<cohort>[\w.-]+)", "Quin_gut_liver_cirrhosis"),
    "zenodo": (r"(?P<record>\d+)(/(?P<file>.+))?", "4980429/soy_pheno.csv"),
    "dryad": (r"(?P<doi>10\.\d+/[^/]+)/(?P<file>.+)", "10.5061/dryad.xksn02vb9/soy_pheno.csv"),
}


def is_uri(name: str) -> bool:
    scheme, colon, _ = name.partition(":")
    return bool(colon) and scheme.lower() in (*_FORMS, "http", "https")


def parse_uri(uri: str) -> tuple[Source, str]:
    """Return the source, and a name for its dataset."""
    scheme, _, rest = uri.strip().partition(":")
    if (kind := scheme.lower()) in ("http", "https"):
        url, _, query = f"{kind}:{rest}".partition("#")  # here a "?" belongs to the address
        kind, settings = "url", {"url": url}
    else:
        main, _, query = rest.partition("?")
        pattern, example = _FORMS[kind]
        if not (found := re.fullmatch(pattern, main.strip(), re.IGNORECASE)):
            raise UserError(f"{uri!r} names nothing at that source. Write it like {kind}:{example}.")
        settings = {key: value for key, value in found.groupdict().items() if value}
    given = _settings(query)
    source = validated(KINDS[kind], given | settings, public_address(uri))
    if kind == "url" or (kind in ("zenodo", "dryad") and "file" in settings):
        file = (given | settings).get("file") or file_name(settings["url"])
        return source, stem_and_format(Path(file or "download"))[0]
    return source, "-".join([kind, *(str(getattr(source, key)) for key in settings)])


def _settings(query: str) -> dict[str, Any]:
    """Return the settings in a query. A dot opens a table, as in labels.Case=case."""
    values: dict[str, str] = {}
    tables: dict[str, dict[str, str]] = {}
    for name, value in parse_qsl(query.replace("+", "%2B"), keep_blank_values=True):
        key, dot, inner = name.partition(".")
        if dot:
            tables.setdefault(key, {})[inner] = value
        else:
            values[key] = value
    return values | tables
