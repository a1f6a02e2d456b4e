"""The status store, which folds events into the records of `insight.records`."""
