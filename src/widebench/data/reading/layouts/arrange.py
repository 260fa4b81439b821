"""Brings a table that is in a tool's own layout, or is long, to a row a sample."""

from collections.abc import Sequence

from widebench.data.reading.layouts.layout import Layout
from widebench.data.reading.layouts.long import pivot_if_long
from widebench.data.reading.layouts.vendors import LAYOUTS
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError

_COLUMNS_TO_KNOW_A_HEADER = 2_000


def find_layout(names: Sequence[str]) -> Layout | None:
    """Return the layout that a header is of, if any."""
    half = _COLUMNS_TO_KNOW_A_HEADER // 2
    ends = names if len(names) <= _COLUMNS_TO_KNOW_A_HEADER else [*names[:half], *names[-half:]]
    return next((layout for layout in LAYOUTS if layout.fits(ends)), None)


def is_known_header(names: Sequence[str]) -> bool:
    """Return whether these fields are the header of a known layout."""
    return find_layout(names) is not None


def arrange(table: Table, request: Request, part: str | None, where: str) -> Table:
    """Return the table as its layout says, or unchanged if it has none. `part` chooses among its quantities."""
    layout = find_layout(table.names) if table.facts is None else None
    if layout and (layout.has_parts or not part):
        return layout.read(table, request, part, where)
    if table.facts is None and not layout and (pivoted := pivot_if_long(table, request, part, where)):
        return pivoted
    if part:
        raise UserError(f"{where} holds one table, so it has no sheet {part!r}. Leave out --sheet.")
    return table
