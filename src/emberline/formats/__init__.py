"""Files: finding, splitting, reading, writing and committing them."""
