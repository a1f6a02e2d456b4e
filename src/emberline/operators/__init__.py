"""The sinks that work on a whole partition: shuffle writes, groups, joins, sorts, saves and actions' summaries."""
