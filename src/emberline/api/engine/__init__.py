"""What `SparkContext` and `RDD` ask of the engine. Nothing here knows those two classes.

`core.Engine` runs datasets as jobs, and `lazy.LazyDataset` is an RDD without its PySpark names. `sources`, `inputs`,
`shuffles`, `actions` and `outputs` are functions over those two, and `application` starts the processes.
"""
