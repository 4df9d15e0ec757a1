"""English to a query graph: `cues` and the tagger give `pieces`, which `sentence` hands to `builder`."""
