"""From bytes to a table: lines, records and fields, before any column has a role."""
