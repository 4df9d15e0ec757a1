"""Jobs on a whole index that read no photo: audit, backup, pruning, moving, overview and export."""
