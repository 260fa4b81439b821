"""PLINK and VCF genotypes, as counts of an allele."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.formats.delimited import read_delimited
from widebench.data.reading.formats.libraries import library, reading
from widebench.data.reading.layouts.calls import allele_pair
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.orientation import ID_COLUMN
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import Request, Table
from widebench.data.reading.targets import as_text
from widebench.errors import UserError, counted

FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_PARTNERS = {".bed": (".bim", ".fam"), ".ped": (".map",), ".tped": (".tfam",)}
_ABSENT_ALLELE = -1  # cyvcf2's; it pads a haploid call with -2
_COUNTED = re.compile(r".*_([^_(]+)(?:\(/(.+)\))?")  # ends a name in a .raw file


def plink_partners(path: Path) -> list[Path]:
    """Return the files that are read along with a .bed or .ped file."""
    return [path.with_suffix(ending) for ending in _PARTNERS.get(path.suffix.lower(), ())]


def _require_partners(path: Path) -> None:
    for partner in plink_partners(path):
        if not partner.is_file():
            raise UserError(f"{path.name} needs {partner.name} beside it. Copy PLINK's files together.")


def read_bed(path: Path, request: Request) -> Table:
    bed_reader = library("bed_reader", path)
    _require_partners(path)
    with reading(path, "PLINK"), bed_reader.open_bed(path, count_A1=True) as bed:
        require_room(bed.shape[0], bed.shape[1], path.name)
        places = zip(bed.sid.tolist(), bed.chromosome.tolist(), bed.bp_position.tolist(), strict=True)
        names = [f"{chromosome}:{position}" if name == "." else name for name, chromosome, position in places]
        table = Table(names, bed.read(dtype="float32"), notes=["Values count the first allele of the .bim file."])
        table.alleles = dict(zip(names, map(allele_pair, bed.allele_1.tolist(), bed.allele_2.tolist()), strict=True))
        fam = (bed.fid, bed.iid, bed.father, bed.mother, bed.sex, bed.pheno)
    return _with_fam(table, [pd.Series(column) for column in fam])


def read_raw(path: Path, request: Request) -> Table:
    grid = read_delimited(path, Request(exact=FAM_COLUMNS, as_typed=FAM_COLUMNS[:-1], encoding=request.encoding))
    first = len(FAM_COLUMNS)
    if tuple(name.lstrip("#") for name in grid.names[:first]) != FAM_COLUMNS:
        raise UserError(f"{path.name} does not begin with {' '.join(FAM_COLUMNS)}. Write it with plink --recode A.")
    table = Table(grid.names[first:], grid.numbers[:, first:], grid.words, notes=grid.notes)
    named = filter(None, map(_COUNTED.fullmatch, table.names))
    table.alleles = {found[0]: allele_pair(*found.groups()) for found in named if found[1] != "HET"}
    return _with_fam(table, [grid.column(position) for position in range(first)])


def read_ped(path: Path, request: Request) -> Table:
    """Return the genotypes of a .ped file, which has a line a person, or a .tped file, which has a line a marker."""
    if not plink_partners(path):
        raise UserError(f"{path.name} is inside an archive. Unpack it beside its .map or .tfam file.")
    _require_partners(path)
    (partner,) = plink_partners(path)
    is_turned = partner.suffix == ".tfam"
    others, *_ = _plink_lines(partner, len(FAM_COLUMNS) if is_turned else 3, None, request)
    lines, alleles, letters = _plink_lines(path, 4 if is_turned else len(FAM_COLUMNS), 2 * len(others), request)
    people, markers = (others, lines) if is_turned else (lines, others)
    calls = alleles.reshape(len(lines), len(others), 2)
    if is_turned:
        calls = calls.swapaxes(0, 1)
    # By the alphabet rather than by frequency, so that other people's files count the same allele.
    first = np.where(calls == 0, np.iinfo(calls.dtype).max, calls).min((0, 2))
    numbers = (calls == first[:, None]).sum(2, dtype=np.float32)
    numbers[(calls == 0).any(2)] = np.nan
    note = "Values count each marker's first allele in the alphabet."
    table = Table([fields[1] for fields in markers], numbers, notes=[note])
    for name, counted_code, last in zip(table.names, first.tolist(), calls.max((0, 2)).tolist(), strict=True):
        other = letters[last] if last > counted_code else None
        table.alleles[name] = allele_pair(letters[min(counted_code, last)], other)
    return _with_fam(table, [pd.Series(column) for column in zip(*people, strict=True)])


def _plink_lines(
    path: Path, leading: int, alleles: int | None, request: Request
) -> tuple[list[list[str]], NDArray, list[str]]:
    """Return each line's leading fields, its alleles as places in a sorted list that begins with "0", and that."""
    rows, coded = [], []
    codes = {"0": 0}
    with open_lines(path, encoding=request.encoding) as lines:
        lines.width = 1 + (alleles or 0) // 2
        for number, line in enumerate(lines, 1):
            if not (fields := line.split()) or line.startswith("#"):
                continue
            if len(fields) < leading or (alleles is not None and len(fields) != leading + alleles):
                raise UserError(
                    f"Line {number} of {path.name} has {counted(len(fields), 'field')}, but needs "
                    f"{leading + (alleles or 0):,}. Write PLINK's files again with plink --recode."
                )
            rows.append(fields[:leading])
            if alleles:
                coded.append(np.array([codes.setdefault(text, len(codes)) for text in fields[leading:]], np.int32))
    if not rows:
        raise UserError(f"{path.name} is empty. Write PLINK's files again with plink --recode.")
    ranks = np.argsort(np.argsort(["", *list(codes)[1:]])).astype(np.int32)
    return rows, ranks[np.array(coded, np.int32)], ["0", *sorted(list(codes)[1:])]


def _with_fam(table: Table, columns: list[pd.Series]) -> Table:
    fam = pd.DataFrame(dict(zip(FAM_COLUMNS, map(as_text, columns), strict=True)), dtype=object)
    fam["SEX"] = fam["SEX"].where(fam["SEX"].isin(["1", "2"]), "")
    fam["PHENOTYPE"] = known_phenotypes(fam["PHENOTYPE"])
    table.facts, table.all_features = fam.set_axis(fam["IID"].tolist()), True
    table.default_target = "PHENOTYPE" if (fam["PHENOTYPE"] != "").any() else None
    return table


def known_phenotypes(values: pd.Series) -> pd.Series:
    """Return the values without PLINK's codes for unknown: -9, and also 0 where controls are 1 and cases 2."""
    numbers = parse_fields(as_text(values).tolist())[0]
    is_case_control = set(numbers[~np.isnan(numbers)].tolist()) - {-9, 0} == {1, 2}
    return values.astype(object).mask((numbers == -9) | ((numbers == 0) & is_case_control), "")


def read_vcf(path: Path, request: Request) -> Table:
    cyvcf2 = library("cyvcf2", path)
    names: list[str] = []
    pairs: dict[str, str] = {}
    content = bytearray()
    filtered = 0
    with reading(path, "VCF"):
        variants = cyvcf2.VCF(str(path.resolve()))
        try:
            if not (samples := list(variants.samples)):
                raise UserError(f"{path.name} lists sites but no samples. Use a VCF file with genotypes.")
            for variant in variants:
                place = f"{variant.CHROM}:{variant.POS}"
                if "GT" not in variant.FORMAT:
                    raise UserError(f"{path.name} has no genotypes (GT) at {place}. Call them, or remove such sites.")
                alleles = variant.genotype.array()[:, :-1]  # the last column says whether it is phased
                unknown = (alleles == _ABSENT_ALLELE).any(1)
                filtered += variant.FILTER is not None
                for code, allele in enumerate(variant.ALT, 1):
                    named = variant.ID and (variant.ID if len(variant.ALT) == 1 else f"{variant.ID}:{allele}")
                    names.append(named or f"{place}:{variant.REF}:{allele}")
                    pairs[names[-1]] = allele_pair(allele, variant.REF)
                    content += np.where(unknown, np.nan, (alleles == code).sum(1)).astype(np.float32).data
                    if not len(names) % 1_000:
                        require_room(len(names), len(samples), path.name, at_least=True)
        finally:
            variants.close()
    notes = ["Values count each alternate allele."]
    if filtered:
        notes.append(f"Kept {counted(filtered, 'site')} that failed a FILTER.")
    numbers = np.frombuffer(content, np.float32).reshape(len(names), len(samples)).T
    facts = pd.DataFrame({ID_COLUMN: samples}, samples)
    return Table(names, numbers, notes=notes, facts=facts, all_features=True, alleles=pairs)
