"""One SQL interface for the jobs, on Spark SQL or, for small local data, on DuckDB."""
