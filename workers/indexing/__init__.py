"""The indexing job. Sources go in, and committed records and a summary of the run come out."""
