"""The most that a table may hold. Input past these is refused before it can exhaust the machine."""

TABLE_BYTES = 16 * 2**30
# Rows times columns. Compressed formats can hold far more than their size suggests.
TABLE_CELLS = 1_000_000_000
WORKBOOK_BYTES = 2**30
WORKBOOK_CELLS = 50_000_000
COLUMNS = 2_000
CATEGORIES = 100_000
RELATIONS = 100
# Of a category in `transactions` or `exposures`, where each value has figures of its own.
CODES = 2_000
CELL_BYTES = 32_768
ROW_BYTES = 4 * 2**20
