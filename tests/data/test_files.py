import bz2
import csv
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cohort, shared

import widebench as wb
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.records import SEPARATOR, pack

TABLE = cohort(rows=24, columns=4, classes=0, groups=6)
TABLE.loc[3, "gene1"] = np.nan
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")


def read(content, name="table.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return wb.load(name, **{"target": "y", "group": "patient"} | options)


def with_cell(value):
    return (
        TABLE.astype({"gene2": object}).assign(gene2=lambda t: t["gene2"].mask(t.index == 4, value)).to_csv(index=False)
    )


def saved(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


CELLS = [list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()]
SAME_TABLE = {
    "tabs.tsv": TABLE.to_csv(index=False, sep="\t"),
    "semicolons.csv": TABLE.to_csv(index=False, sep=";"),
    "decimal-commas.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted-decimal-commas.csv": TABLE.to_csv(index=False, decimal=","),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "unicode-text.txt": TABLE.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "cp1252.csv": CLEAN.replace("s3,", "s\xe9,").encode("cp1252"),
    "no-ending": CLEAN,
    "text.xls": TABLE.to_csv(index=False, sep="\t"),
    "unknown.ending": CLEAN,
    "banner.csv": "about,about,about,rna,rna,rna,rna\n" + CLEAN,
    "two-rows.csv": CLEAN.replace("sample_id,patient,y,", "sample_id,patient,y,Genes,,,\n,,,", 1),
    "not-done.csv": TABLE.to_csv(index=False, na_rep="not done"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "spaces.csv": CLEAN.replace(",", " , "),
    "quoted.csv": TABLE.to_csv(index=False, quoting=1),
    "title.csv": "Table S1, final,,,,,,\n,,,,,,\n# exported today\n" + CLEAN,
    "blank-rows.csv": CLEAN.replace("\ns9,", "\n\n,,,,,,\ns9,") + "\n\n",
    "empty-last-column.csv": CLEAN.replace("\n", ",\n"),
    "rows-end-in-a-comma.csv": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas-index.csv": TABLE.to_csv(),
    "r-write-table.tsv": TABLE.set_index("sample_id").to_csv(sep="\t", index_label=False, na_rep="NA"),
    "missing-spelled.csv": TABLE.to_csv(index=False, na_rep="#N/A"),
    "total-row.csv": CLEAN + "Total,,1234.5,1,2,3,4\nSD,,1.5,1,2,3,4\n",
    "semicolons-in-text.csv": TABLE.assign(**{"k__B;p__F": "k__A;p__B"}).to_csv(index=False),
    "notes-on-two-lines.csv": TABLE.assign(note="one, two\nthree").to_csv(index=False),
    "named-index.parquet": TABLE.set_axis(pd.Index(np.arange(24)[::-1] * 7, name="tube")).to_parquet(),
    "r-spaces.txt": TABLE.set_index("sample_id").to_csv(sep=" ", index_label=False, na_rep="NA", quoting=2),
    "aligned.txt": TABLE.to_string(index=False),
    "sep-hint.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "table.feather": saved(TABLE.to_feather),
    "table.xlsx": saved(TABLE.to_excel),
    "titled.xlsx": workbook(Notes=[["Read me"]], Data=[[], [None, "Table S1"], *([None, *row] for row in CELLS)]),
    "capitals.csv": CLEAN.replace("patient,y", "Patient,Y"),
    "table.csv.gz": gzip.compress(CLEAN.encode()),
    "table.csv.bz2": bz2.compress(CLEAN.encode()),
    "table.CSV.xz": lzma.compress(CLEAN.encode()),
    "table.parquet": TABLE.to_parquet(),
    "indexed.parquet": TABLE.set_axis(np.arange(24)[::-1] * 7).to_parquet(),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(name):
    data = read(SAME_TABLE[name], name)
    assert data.feature_names == ["gene0", "gene1", "gene2", "gene3"]
    np.testing.assert_array_equal(data.X, TABLE[data.feature_names].to_numpy(np.float32))
    np.testing.assert_array_equal(data.y, TABLE["y"])
    assert data.groups.tolist() == TABLE["patient"].tolist()
    assert data.digest == read(CLEAN).digest


def test_a_zip_of_one_table_is_read():
    with zipfile.ZipFile("table.csv.zip", "w") as archive:
        archive.writestr("table.csv", CLEAN)
    assert wb.load("table.csv.zip", "y", "patient").digest == read(CLEAN).digest


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "header but no rows"),
        (CLEAN[:-20], r"Line 25 of table.csv has \d fields but the header has 7"),
        (CLEAN.encode("utf-16")[:-1], "not UTF-16 text.*--encoding"),
        (CLEAN.replace("gene3", "y"), "2 columns named 'y'"),
        (with_cell("low"), "Column 'gene2' of table holds numbers, but sample 5 has 'low'.*--missing"),
        (TABLE.assign(gene2=["3 919"] * 20 + ["12"] * 4).to_csv(), "sample 1 has '3 919'"),
        (CLEAN.replace("\n", ",ok\n").replace("ok\ns9,", '"odd\ns9,'), "quotation mark on line 10"),
        (CLEAN.replace("s8,", '",').replace("s9,", '",'), "quotation mark on line 10"),
        (with_cell("1_000"), "sample 5 has '1_000'"),
        (with_cell("-Inf"), "1 infinite value.*column 'gene2' of sample 5"),
        (with_cell("1e40"), "1 infinite value"),
        (with_cell("1,234"), "both with a point .* and with a comma \\('1,234' in column 'gene2'\\)"),
        ("patient;y;a\np;1;1,234\nq;2;56\n", "could mark decimals or thousands"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_a_message_that_names_the_cause(content, message):
    with pytest.raises(wb.UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    "name", ["table.csv.gz", "table.csv.bz2", "table.CSV.xz", "table.parquet", "table.feather", "table.xlsx"]
)
def test_a_truncated_file_is_refused(name):
    with pytest.raises(wb.UserError, match="cannot be read"):
        read(SAME_TABLE[name][:-40], name)


@pytest.mark.parametrize("option", [{"target": "y1"}, {"group": "patinet"}, {"ignore": ["gene_1"]}])
def test_an_unknown_column_gets_the_nearest(option):
    with pytest.raises(wb.UserError, match="has no column .* Did you mean '(y|patient|gene1)'"):
        read(CLEAN, **option)


def test_an_r_table_whose_last_column_starts_empty_keeps_its_names():
    table = cohort(rows=60, columns=3).set_index("sample_id")
    table.iloc[:50, -1] = np.nan
    data = read(table.to_csv(sep="\t", index_label=False), group=None)
    np.testing.assert_array_equal(data.X, table[["gene0", "gene1", "gene2"]].to_numpy(np.float32))


def test_a_sheet_is_chosen_only_where_there_is_no_doubt():
    doubled = [CELLS[0], *([*row[:3], *(cell and 2 * cell for cell in row[3:])] for row in CELLS[1:])]
    book = workbook(Raw=CELLS, Scaled=doubled)
    with pytest.raises(wb.UserError, match="has the sheets 'Raw' and 'Scaled'. Choose one with --sheet"):
        read(book, "two.xlsx")
    np.testing.assert_array_equal(read(book, "two.xlsx", sheet="scaled").X, 2 * read(CLEAN).X)

    book = workbook(Values=[[row[0], *row[3:]] for row in CELLS], About=[row[:3] for row in CELLS])
    with pytest.raises(wb.UserError, match="Choose one with --sheet"):
        read(book, "two.xlsx")
    assert read(book, "two.xlsx", sheet="Values", labels="two.xlsx").digest == read(CLEAN).digest


@given(st.lists(st.text(', "a1\n', max_size=12), max_size=5))
def test_lines_are_split_as_the_csv_module_splits_them(parts):
    lines = "".join(parts).splitlines(keepends=True)
    expected = [[cell.strip() for cell in row] for row in csv.reader(lines, skipinitialspace=True)]
    found = [[cell.strip() for cell in record.split(SEPARATOR)] for _, record in pack(lines, ",", "text")]
    assert found == [row for row in expected if any(row)]


@given(st.lists(st.text("0123456789.-+eEx ", max_size=5) | st.floats(allow_nan=False).map(repr), min_size=1))
def test_a_cell_is_a_number_exactly_when_python_reads_one(cells):
    def number(cell):
        try:
            return float(cell)
        except ValueError:
            return np.nan

    for some in (cells, *([cell] for cell in cells)):  # alone, no neighbour can force the slow way
        np.testing.assert_array_equal(parse_fields(some)[0], [number(cell) for cell in some])


def test_an_ignored_column_may_hold_anything():
    assert read(with_cell("1,5"), ignore=["gene2"]).feature_names == ["gene0", "gene1", "gene3"]


def test_groups_are_compared_as_text():
    data = read("patient,y,a\n7,1.5,1\n007,2.5,2\n7.0,3.5,4\n", accept=["repeated_people"])
    assert data.groups.tolist() == ["7", "007", "7.0"]


def test_a_file_longer_than_a_block_keeps_its_row_numbers(monkeypatch):
    monkeypatch.setattr("widebench.data.reading.formats.delimited._FIELDS_A_BLOCK", 10)
    assert read(CLEAN).digest == wb.load(TABLE, "y", "patient").digest
    with pytest.raises(wb.UserError, match="sample 5 has 'low'"):
        read(with_cell("low"))


@pytest.mark.parametrize(
    ("name", "shape", "task"),
    [
        ("arcene", (200, 10_000), "classification"),
        ("riboflavin", (71, 4_088), "regression"),
        ("kostic_crc", (172, 3_228), "classification"),
        ("soynam_yield", (600, 4_312), "regression"),
        ("chembl2034_ki", (750, 2_048), "regression"),
    ],
)
def test_real_tables_have_their_catalogued_shape(name, shape, task):
    data = wb.load(shared(f"tables/{name}.parquet"), "target")
    assert (data.name, data.X.shape, data.task) == (name, shape, task)


@pytest.mark.parametrize("form", ["{}%", "1.{:03},5", "1\N{NO-BREAK SPACE}{:03}", "1,{:03},000.5"])
def test_a_column_of_formatted_numbers_is_not_set_aside_as_text(form):
    cells = [*map(form.format, range(23)), ""]
    with pytest.raises(wb.UserError, match="'gene2' of table holds numbers, but sample 1 has"):
        read(TABLE.assign(gene2=cells).to_csv(index=False))


@pytest.mark.parametrize("name", ["X", "X.1", "level_0"])
def test_old_row_numbers_are_no_feature(name):
    numbers = np.random.default_rng(0).permutation(24)
    assert read(TABLE.assign(**{name: numbers}).to_csv(index=False)).digest == read(CLEAN).digest
    assert name in read(TABLE.assign(**{name: numbers / 7}).to_csv(index=False)).feature_names


@pytest.mark.parametrize("transpose", [False, True])
def test_merged_cells_stand_for_every_sample_that_they_span(transpose):
    table = cohort(rows=24, columns=4).assign(patient=np.arange(24) // 2, y=["a"] * 12 + ["b"] * 12)
    table.set_index(["y", "patient", "sample_id"]).to_excel("x.xlsx", startrow=2, startcol=1)
    if transpose:
        book = openpyxl.Workbook()
        for name, column in table.items():
            book.active.append([name, *column.tolist()])
        for row, span in ((2, 12), (7, 2)):
            for column in range(2, 26, span):
                book.active.merge_cells(None, row, column, row, column + span - 1)
        book.save("x.xlsx")
    assert wb.load("x.xlsx", "y", "patient", transpose=transpose).digest == wb.load(table, "y", "patient").digest


def test_a_format_that_hides_merged_cells_says_so():
    table = cohort(rows=24, columns=4).assign(y=["a"] * 12 + ["b"] * 12)
    table.to_excel("plain.ods", index=False)
    plain = wb.load("plain.ods", "y")
    assert plain.digest == wb.load(table, "y").digest
    assert "Merged cells" not in " ".join(plain.notes)
    table.set_index(["y", "sample_id"]).to_excel("merged.ods")
    assert "Merged cells cannot be seen in this format" in " ".join(wb.load("merged.ods", "y").notes)


@pytest.mark.parametrize("upper", ["names", "a banner"])
def test_headings_merged_over_two_rows(upper):
    table = cohort(rows=24, columns=6)
    book, names = openpyxl.Workbook(), [*table.columns[2:]]
    first, second = (names, ["mg/l"] * 6) if upper == "names" else (["Genes"], names)
    for row in (["sample_id", "y", *first], [None, None, *second], *table.to_numpy().tolist()):
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", *["C1:H1"] * (upper != "names")):
        book.active.merge_cells(cells)
    book.save("x.xlsx")
    assert wb.load("x.xlsx", "y").digest == wb.load(table, "y").digest
