"""Makes a whole Python environment answer to PySpark's names: `files` says with what, and `journal` keeps track."""
