"""Prints the ten commonest words of some text files.

emberline submit examples/word_count.py PATH
"""

import sys
from operator import add

from pyspark import SparkContext

if len(sys.argv) != 2:
    sys.exit("Give one path: a file, a folder or a glob.")

with SparkContext(appName="word count") as sc:
    words = sc.textFile(sys.argv[1]).flatMap(lambda line: line.lower().split()).filter(str.isalpha)
    counts = words.map(lambda word: (word, 1)).reduceByKey(add)
    for word, count in counts.takeOrdered(10, key=lambda pair: (-pair[1], pair[0])):
        print(f"{count:7} {word}")
