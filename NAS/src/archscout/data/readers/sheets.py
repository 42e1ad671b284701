"""Spreadsheets."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from archscout.data.archives import DAMAGED_ARCHIVE, check_zip
from archscout.data.readers.columns import Hints
from archscout.data.readers.layout import Numbered, find_layout
from archscout.data.readers.table import Table, cell_of
from archscout.errors import UserError


def read_workbook(path: Path, hints: Hints) -> Table:
    """The visible sheet with most rows: the others tend to be covers, keys and summaries."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_packing(path)
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = [
                workbook.get_sheet_by_name(about.name, load_merged_cells=False)
                for about in workbook.sheets_metadata
                if about.visible == SheetVisibleEnum.Visible and about.typ == SheetTypeEnum.WorkSheet
            ]
    except (CalamineError, OSError, *DAMAGED_ARCHIVE, NotImplementedError) as error:
        raise UserError(f"{path} cannot be read as a spreadsheet ({error}). Save it again as .xlsx or .csv.") from error
    sheets = [sheet for sheet in sheets if sheet.start]
    if not sheets:
        raise UserError(f"{path} has no visible sheet with anything in it.")
    sheet = max(sheets, key=lambda sheet: sheet.height)
    top, _ = sheet.start or (0, 0)
    values = sheet.to_python()

    def numbered() -> Iterator[Numbered]:
        return enumerate(([cell_of(value) for value in row] for row in values), top + 1)

    layout = find_layout(numbered(), hints)
    notes = layout.notes
    if others := [repr(other.name) for other in sheets if other is not sheet]:
        notes = [f"Read only the longest sheet, {sheet.name!r}, and not {', '.join(others)}.", *notes]
    return Table(path, layout.names, lambda: (row[: layout.width] for _, row in layout.data(numbered())), notes)


def _check_packing(path: Path) -> None:
    if zipfile.is_zipfile(path):  # An .xls file is not.
        with zipfile.ZipFile(path) as archive:
            check_zip(path, archive)
            # Unlike Python, calamine would read on past a stated size.
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} is damaged")
