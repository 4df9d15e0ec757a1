"""Files of queries go in as rows, and rows of results come out as JSON lines, CSV or Parquet."""
