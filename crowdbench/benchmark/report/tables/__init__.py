"""The kinds of table, as cells that no format has touched yet."""
