"""Reading tables, and matching their columns and labels. Internal."""

from clinaudit.tables.codebook import with_value_labels
from clinaudit.tables.columns import find_column, match_column, name_key
from clinaudit.tables.export import check_destination, read_exported, to_csv_text, write_table
from clinaudit.tables.joining import join_tables
from clinaudit.tables.markers import MissingValues
from clinaudit.tables.reading import open_table, read_table
from clinaudit.tables.table import Partition, Table
from clinaudit.tables.values import identifier_keys, label_key, label_text, to_labels, to_numbers

__all__ = [
    "MissingValues",
    "Partition",
    "Table",
    "check_destination",
    "find_column",
    "identifier_keys",
    "join_tables",
    "label_key",
    "label_text",
    "match_column",
    "name_key",
    "open_table",
    "read_exported",
    "read_table",
    "to_csv_text",
    "to_labels",
    "to_numbers",
    "with_value_labels",
    "write_table",
]
