"""NumPy behind the three faces of `engines`: arithmetic, sums and by-key operations on columns of numbers."""
