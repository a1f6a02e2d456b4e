"""The engine's own algorithms over a partition: shuffle writes, grouping, joins, sorting and the actions' summaries."""
