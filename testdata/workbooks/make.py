"""Writes the workbooks here and in ../tables, with the programs that people use.

Needs openpyxl, XlsxWriter, pandas and LibreOffice. Run it in this directory.
"""

import datetime
import os
import subprocess

import openpyxl
import pandas
import xlsxwriter

HEADER = ["Sample", "Read file", "Count"]


def convert(path: str, extension: str, result: str) -> None:
    subprocess.run(["soffice", "--headless", "--convert-to", extension, "--outdir", "made", path], check=True)
    os.replace(f"made/{os.path.splitext(os.path.basename(path))[0]}.{extension}", result)
    os.rmdir("made")


frame = pandas.DataFrame([["007", "café.fq", 1], ["B2", "b, c.fq", 2]], columns=HEADER)
frame.to_excel("../tables/pandas.xlsx", engine="openpyxl")

with xlsxwriter.Workbook("../tables/xlsxwriter.xlsx") as book:
    sheet = book.add_worksheet()
    sheet.merge_range("B1:D1", "Samples of May")
    sheet.write_row("B3", HEADER)
    sheet.write_row("B4", [7, "café.fq", 1], book.add_format({"num_format": "000"}))
    sheet.write("D4", 1)
    sheet.write_rich_string("B6", "B", book.add_format({"bold": True}), "2")
    sheet.write("C6", "b, c.fq ")
    sheet.write_formula("D6", "=D4+1", None, 2)
    book.add_worksheet()
convert("../tables/xlsxwriter.xlsx", "xlsx", "../tables/libreoffice.xlsx")
convert("../tables/xlsxwriter.xlsx", "ods", "samples.ods")

with xlsxwriter.Workbook("uncalculated.xlsx", {"constant_memory": True, "date_1904": True}) as book:
    book.add_worksheet("Formula").write_column("A1", ["v", "=1+1"])
    sheet = book.add_worksheet("Inline")
    sheet.write_column("A1", ["v", "a\r\nb", "_x0041_"])
    sheet.write("A4", datetime.date(2024, 2, 29), book.add_format({"num_format": "d mmm yyyy"}))

book = openpyxl.Workbook()
sheet = book.active
sheet.title = "Cells"
sheet.append(["v"])
for value, code in [
    ("007", "General"),
    ("1E5", "General"),
    (1e5, "0.00E+00"),
    (0.125, "0.0%"),
    (0.1 + 0.2, "General"),
    (123456789012345, "General"),
    (True, "General"),
    ('"a"\tb\nc', "General"),
    (datetime.date(2024, 2, 29), "dd.mm.yyyy"),
    (datetime.timedelta(hours=36), "[h]:mm:ss"),
]:
    sheet.append([value])
    sheet.cell(sheet.max_row, 1).number_format = code
sheet = book.create_sheet("Doubts")
for row in [["v"], [datetime.date(2024, 3, 1)], [12345678901234567890], ["#N/A"], ["hidden"]]:
    sheet.append(row)
sheet["A2"].number_format = "mm-dd-yy"  # the date that follows the system
sheet.row_dimensions[5].hidden = True
sheet = book.create_sheet("Merged lanes")
for row in [["sample", "reads"], [None, "v", "lane"], ["a", "x", 1], [None, "y", 2], ["# not yet"], ["b", "z"]]:
    sheet.append(row)
for cells in ["A1:A2", "B1:C1", "A3:A4"]:
    sheet.merge_cells(cells)
book.create_sheet("Formula").append(["v", "=1+1"])
sheet = book.create_sheet("Fraction")
sheet.append([0.5])
sheet["A1"].number_format = "# ?/?"
sheet = book.create_sheet("Secret")
sheet.sheet_state = "hidden"
for row in [["v"], ["s"]]:
    sheet.append(row)
book.save("sheets.xlsx")
