"""Makes `import pyspark` resolve to Emberline."""
