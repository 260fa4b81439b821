"""The layouts that are known by their headers. The first that fits is used.

Olink's wide export, Biocrates and Kraken were checked against those tools' own programs, or a parser's documents.
MaxQuant, FragPipe, Proteome Discoverer, Compound Discoverer, Spectronaut's and DIA-NN's matrices, MZmine, GenomeStudio
and .traw were checked only against scripts that read them, and the rest against neither.
"""

from widebench.data.reading.layouts.calls import count_alleles, counted_alleles
from widebench.data.reading.layouts.layout import FeatureRows, Layout, SampleRows
from widebench.data.reading.layouts.long import Long

_YES = r"\+|1|true|x"
_DECOY = r"(REV|CON)__.*|(rev|contam|Cont)_.*|cRAP.*"
_OF_METIDQ = (
    "(Plate|Sample|Submission|Project|Collection|Measurement|Org|Cell) .*|Species|Material|OP|Well Position"
    "|(Run|Injection) Number|Tissue Factor.*"
)

LAYOUTS: tuple[Layout, ...] = (
    Long(
        tool="Olink",
        known_by=("OlinkID",),
        sample="Sample ?ID",
        analyte="OlinkID",
        named_by=("Assay",),
        values=("NPX", "Quantified value", "PCNormalizedNPX", "ExtNPX"),
        flags={"Assay ?Type": "(ext|inc|amp|det) ctrl", "Sample ?Type": ".*control"},
    ),
    Long(
        tool="DIA-NN",
        known_by=("Precursor Id",),
        sample="Run",
        analyte="Protein Group",
        values=("PG MaxLFQ", "PG Normalised", "PG Quantity"),
        flags={"Decoy": _YES, "Protein Group": _DECOY},
        undetected=("0", "NA"),
    ),
    Long(
        tool="Spectronaut",
        known_by=("R FileName",),
        sample="R FileName",
        analyte="PG ProteinGroups|PG ProteinAccessions",
        values=("PG Quantity",),
        flags={"EG IsDecoy": _YES},
        undetected=("NA",),
    ),
    FeatureRows(
        tool="MaxQuant",
        known_by=("(Majority )?protein IDs|Leading razor protein|Leading proteins",),
        named_by=("Sequence", "Protein IDs", "Majority protein IDs", "Proteins", "Positions within proteins"),
        quantities={
            "LFQ intensity": "LFQ intensity (.+)",
            "Reporter intensity corrected": "Reporter intensity corrected (.+)",
            "Reporter intensity": "Reporter intensity ([0-9].*)",
            "Intensity": "Intensity (.+)",
            "iBAQ": "iBAQ (.+)",
        },
        annotations=r"iBAQ peptides|.*___[0-9]",
        totals="Reporter intensity (corrected )?[0-9]+|(Intensity|iBAQ) [LMH]",
        flags={
            "Reverse|Decoy|(Potential )?contaminant|Only identified by site": _YES,
            "Protein IDs": "(REV|CON)__.*",
        },
        undetected=("0",),
    ),
    FeatureRows(
        tool="FragPipe",
        known_by=("Protein ID", "Protein Probability|Combined Total Peptides|Entry Name"),
        named_by=("Peptide Sequence", "Protein ID"),
        quantities={"MaxLFQ Intensity": "(.+) MaxLFQ Intensity", "Intensity": "(.+) Intensity"},
        annotations=".* (Unique|Total) Intensity",
        flags={"Protein": _DECOY},
        undetected=("0",),
    ),
    FeatureRows(
        tool="Proteome Discoverer",
        known_by=("Accession|Master Protein Accessions",),
        named_by=("Annotated Sequence", "Accession", "Modifications"),
        quantities={
            "Abundances (Normalized)": r"Abundances +\(?Normalized\)?:? +(.+)",
            "Abundance": "Abundance:? +(F[0-9].*)",
            "Abundances (Scaled)": r"Abundances +\(?Scaled\)?:? +(.+)",
        },
        flags={"Contaminant": _YES, "Master": "IsMasterProteinCandidate|Master Protein Candidate"},
    ),
    FeatureRows(
        tool="DIA-NN",
        known_by=("Protein Group", "First Protein Description|Protein Names"),
        named_by=("Precursor Id", "Protein Group"),
        annotations="N Sequences|N Proteotypic Sequences|Proteotypic|Precursor Charge",
        flags={"Protein Group": _DECOY},
        undetected=("0", "NA"),
    ),
    FeatureRows(
        tool="Spectronaut",
        known_by=("PG ProteinGroups|PG ProteinAccessions",),
        named_by=("PG ProteinGroups", "PG ProteinAccessions"),
        quantities={"PG.Quantity": r"(?:\[[0-9]+\] )?(.+) PG Quantity"},
        undetected=("NA",),
    ),
    FeatureRows(
        tool="MS-DIAL",
        known_by=("Alignment ID", "Metabolite name", "MS.MS spectrum|EI spectrum"),
        named_by=("Metabolite name", "Alignment ID"),
        last_annotation="MS.MS spectrum|EI spectrum",
        summaries="Average|Stdev",
    ),
    FeatureRows(
        tool="MZmine",
        known_by=("row ID", "row m.z"),
        named_by=("row ID",),
        quantities={"Peak area": "(.+) Peak area", "Peak height": "(.+) Peak height"},
    ),
    FeatureRows(
        tool="Compound Discoverer",
        known_by=("Name", "RT .min.", "Calc  ?MW|Molecular Weight"),
        named_by=("Name", "Calc  ?MW|Molecular Weight", "RT .min."),
        quantities={"Norm. Area": "Norm  ?Area: (.+)", "Area": "Area: (.+)"},
    ),
    FeatureRows(
        tool="featureCounts",
        known_by=("Geneid", "Chr", "Start", "End", "Strand", "Length"),
        named_by=("Geneid",),
        last_annotation="Length",
    ),
    FeatureRows(
        tool="NanoString",
        known_by=("Code ?Class|Class Name", "(Probe |Gene )?Name", "Accession.*"),
        named_by=("(Probe |Gene )?Name",),
        annotations=r"(Avg|Min|Max) Count|.CV|StdDev.*|. Samples above.*|Positive Flag|NS Probe ID|Average.*|Median",
        flags={"Code ?Class|Class Name": "Positive|Negative|Ligation|SpikeIn|Binding|Purification"},
    ),
    FeatureRows(
        tool="Illumina's GenomeStudio",
        known_by=("Target ?ID|Probe ?ID|ID REF|IlmnID",),
        named_by=("Target ?ID|ID REF|IlmnID", "Probe ?ID"),
        quantities={"AVG_Beta": "(.+) AVG Beta", "AVG_Signal": "(.+) AVG Signal|AVG Signal[-.](.+)"},
    ),
    FeatureRows(
        tool="Bracken",
        known_by=("name", "taxonomy id", "taxonomy lvl"),
        named_by=("name", "taxonomy id"),
        quantities={"num": "(.+)_num", "frac": "(.+)_frac"},
    ),
    FeatureRows(
        tool="Kraken",
        known_by=("tot all", "tot lvl", "lvl type", "taxid"),
        named_by=("name", "taxid"),
        annotations=".?perc|tot all|.*_lvl",
    ),
    FeatureRows(
        tool="HapMap",
        known_by=("rs.?", "alleles", "chrom", "pos", "QCcode"),
        named_by=("rs.?",),
        last_annotation="QCcode",
        flags={"alleles": ".*[-+].*"},  # their calls cannot be told from missing ones
        genotypes=count_alleles,
    ),
    FeatureRows(
        tool="PLINK's .traw",
        known_by=("CHR", "SNP", "POS", "COUNTED", "ALT"),
        named_by=("SNP", "CHR", "POS"),
        last_annotation="ALT",
        genotypes=counted_alleles,
    ),
    SampleRows(
        tool="mothur",
        known_by=("label", "Group", "num ?(Otus|ASVs|Phylos)"),
        metadata="label|num ?(Otus|ASVs|Phylos)",
        stacked_by="label",
    ),
    SampleRows(
        tool="SomaScan",
        known_by=("PlateId", "SlideId", "Subarray"),
        metadata="Plate.*|Scanner.*|SlideId|Subarray|PercentDilution|Barcode.*|.*NormScale.*|ANML.*|RowCheck|ExtId.*",
    ),
    SampleRows(
        tool="Biocrates",
        known_by=("Sample Identification", "(Plate|Sample) Bar ?Code|Well Position"),
        metadata=_OF_METIDQ,
        flags={"Sample Identification": ""},  # the analytes' classes and limits
    ),
    SampleRows(
        tool="Biocrates",
        known_by=("Sample Type", "(Plate|Sample) Bar Code"),
        metadata=_OF_METIDQ,
        flags={"Sample Type": ""},
    ),
    SampleRows(
        tool="Olink",
        known_by=("Assay", "Plate ID", "QC Warning"),
        metadata="Plate ID|QC .*",
        flags={"Assay": "Uniprot ID|OlinkID|Unit|.*LO[DQ]|Missing Data freq.*|Normalization|Assay warning"},
    ),
)
