"""A stored book: its tables as Parquet files of one month each, read only as far as they are asked for."""
