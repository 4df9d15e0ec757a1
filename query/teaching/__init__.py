"""Words and one-off queries that are learned from marked example photos."""
