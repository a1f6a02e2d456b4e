"""`json`. A text is checked in full and indexed, and only the values that the program reads are decoded."""
