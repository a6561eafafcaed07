"""Reads an xlsx workbook, so that it gives the same records as its CSV would."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from operations.base import limits
from operations.base.errors import Mistake
from operations.base.specs import suggest
from operations.catalog.fields import KindSpec
from operations.catalog.imports import tables
from operations.catalog.imports.items import Source, Unreadable
from operations.catalog.imports.tables import Cells

# A sheet is held in memory whole, with every empty cell between its corners.
_EXACT_DIGITS = 15
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>/]*>')
_PADS_WITH_ZEROS = re.compile(rb'formatCode="[^".]*00[^".]*"')


def read_workbook(file: IO[bytes], sheet: str | None, id_columns: tuple[str, ...], declaration: KindSpec) -> Source:
    try:
        pads = _inspect(file)
        file.seek(0)
        chosen, place, names = _choose(CalamineWorkbook.from_filelike(file), sheet, id_columns)
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError):
        raise Unreadable("This is not an xlsx workbook, or it has a password. Save it again as xlsx or CSV.") from None
    numeric = {name for name, declared in declaration.fields.items() if declared in ("integer", "number")}
    rows = (_row(number, cells, names, numeric, pads) for number, cells in _rows(chosen) if number > place)
    return Source("Row", tables.items_below(names, rows, id_columns, declaration))


def _inspect(file: IO[bytes]) -> bool:
    """Refuse a workbook that is too large, and say whether it shows any number with leading zeros."""
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise Unreadable(
                f"A workbook may unpack to at most {limits.WORKBOOK_BYTES >> 20} MB. Save this one as CSV."
            )
        sheets = (name for name in archive.namelist() if "worksheets/" in name)
        if any(_area(archive.read(name)) > limits.WORKBOOK_CELLS for name in sheets):
            raise Unreadable(f"A sheet may span at most {limits.WORKBOOK_CELLS:,} cells. Save this one as CSV.")
        return any(_PADS_WITH_ZEROS.search(archive.read(name)) for name in archive.namelist() if "styles" in name)


def _area(sheet: bytes) -> int:
    columns, height = set(), 0
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    widths = (sum((letter - 64) * 26**power for power, letter in enumerate(each[::-1])) for each in columns)
    return height * max(widths, default=0)


def _choose(
    workbook: CalamineWorkbook, wanted: str | None, id_columns: tuple[str, ...]
) -> tuple[CalamineSheet, int, list[str]]:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets if wanted or each.visible == SheetVisibleEnum.Visible]
    if wanted and wanted not in names:
        raise Unreadable(f"There is no sheet named {wanted}. {suggest(wanted, names)}")
    found: list[tuple[CalamineSheet, int, list[str]]] = []
    for name in [wanted] if wanted else names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if header := tables.find_header(_rows(sheet), id_columns):
            if found:
                raise Unreadable(f"The sheets {found[0][0].name} and {name} both hold records. Name one with --sheet.")
            found.append((sheet, *header))
    if not found:
        raise tables.no_header(id_columns)
    return found[0]


def _rows(sheet: CalamineSheet) -> Iterator[Cells]:
    return enumerate(sheet.iter_rows(preserve_errors=True), 1) if sheet.start else iter(())


def _row(
    place: int, cells: Sequence[Any], names: list[str], numeric: set[str], pads: bool
) -> Cells | tuple[int, Mistake]:
    try:
        return place, [_cell(name, cell, name in numeric, pads) for name, cell in zip(names, cells, strict=True)]
    except Mistake as mistake:
        return place, mistake


def _cell(column: str, cell: Any, is_numeric: bool, pads: bool) -> str | int | float:
    if isinstance(cell, str):
        return tables.tidy(cell)
    if isinstance(cell, CellError):
        raise Mistake((column,), f"The cell holds the error {cell.value}.")
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, int | float):
        return cell.isoformat() if isinstance(cell, datetime) else str(cell)
    # A spreadsheet shows 15 digits. Those beyond are what is left over from binary fractions.
    shown = Decimal(f"{cell:.{_EXACT_DIGITS}g}")
    if is_numeric:
        return float(shown)
    if abs(shown) >= 10**_EXACT_DIGITS:
        raise Mistake((column,), "A spreadsheet rounds a number as long as this. Format the column as text.")
    if pads and shown == int(shown):
        cure = "Save the sheet as CSV, or declare the field as a number."
        raise Mistake((column,), f"The workbook may show {shown} with leading zeros that it does not store. {cure}")
    return f"{shown:f}"
