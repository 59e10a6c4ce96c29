"""What each column of a table means: its role and its type. `triway.tables.inference` proposes both."""

from triway.schema.columns import Caveat, ColumnRole, ColumnSchema, DataType, ProjectType, TableSchema

__all__ = ["Caveat", "ColumnRole", "ColumnSchema", "DataType", "ProjectType", "TableSchema"]
