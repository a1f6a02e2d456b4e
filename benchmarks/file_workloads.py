"""Workloads that start from files, as real jobs do. duckdb_workloads.py has the same queries, where SQL can say them.

    python file_workloads.py spark [NAME...]              on Apache Spark
    emberline submit file_workloads.py spark [NAME...]    on Emberline

Each runs once, so that compiling and imports count.
"""

import json
import re
import shutil
import tempfile
import zlib
from operator import add
from pathlib import Path

from file_inputs import INPUTS
from harness.measure import main

PARTS = 8


def saved(rdd):
    """Saves now; the answer, a checksum of the files, is worked out once the clock has stopped."""
    folder = Path(tempfile.mkdtemp()) / "out"
    rdd.saveAsTextFile(str(folder))

    def checksum():
        total = 0
        for part in sorted(folder.glob("part-*")):
            total = zlib.crc32(part.read_bytes(), total)
        shutil.rmtree(folder.parent)
        return total

    return checksum


def pricing_summary(sc):
    def measures(f):
        price, discount = float(f[5]), float(f[6])
        return (f[8], f[9]), (int(f[4]), price * (1 - discount), price * (1 - discount) * (1 + float(f[7])), 1)

    rows = (
        sc.textFile(INPUTS.path("items"), PARTS)
        .map(lambda line: line.split("|"))
        .filter(lambda f: f[10] <= "1998-09-02")
    )
    sums = rows.map(measures).reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]))
    return [[*key, v[0], round(v[1] / 1e6), round(v[2] / 1e6), v[3]] for key, v in sorted(sums.collect())]


def discount_revenue(sc):
    rows = sc.textFile(INPUTS.path("items"), PARTS).map(lambda line: line.split("|"))
    chosen = rows.filter(lambda f: f[10].startswith("1994") and 0.05 <= float(f[6]) <= 0.07 and int(f[4]) < 24)
    return [[round(chosen.map(lambda f: float(f[5]) * float(f[6])).sum() / 1000)]]


def top_customers(sc):
    orders = (
        sc.textFile(INPUTS.once("orders"), PARTS)
        .map(lambda line: line.split("|"))
        .filter(lambda f: f[3] < "1996-03-15")
    )
    items = (
        sc.textFile(INPUTS.path("items"), PARTS)
        .map(lambda line: line.split("|"))
        .filter(lambda f: f[10] > "1994-03-15")
    )
    joined = orders.map(lambda f: (int(f[0]), f[1])).join(items.map(lambda f: (int(f[0]), int(f[4]))))
    return joined.values().reduceByKey(add).takeOrdered(5, key=lambda kv: (-kv[1], kv[0]))


REQUEST = re.compile(r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)$')


def parse_request(line):
    match = REQUEST.match(line)
    if match is None:
        return None
    size = match.group(6)
    return {
        "host": match.group(1),
        "path": match.group(4),
        "status": int(match.group(5)),
        "size": 0 if size == "-" else int(size),
    }


def heavy_pages(sc):
    requests = (
        sc.textFile(INPUTS.path("log"), PARTS).map(parse_request).filter(lambda r: r is not None and r["status"] < 400)
    )
    return (
        requests.map(lambda r: (r["path"], r["size"])).reduceByKey(add).takeOrdered(5, key=lambda kv: (-kv[1], kv[0]))
    )


def sessions(sc):
    def visit(line):
        fields = line.split(" ")
        stamp = fields[3]
        return fields[0], int(stamp[1:3]) * 86400 + int(stamp[13:15]) * 3600 + int(stamp[16:18]) * 60 + int(
            stamp[19:21]
        )

    def count(seconds):
        ordered = sorted(seconds)
        return 1 + sum(1 for a, b in zip(ordered, ordered[1:]) if b - a > 1800)

    visits = sc.textFile(INPUTS.path("log"), PARTS).filter(lambda line: "HTTP" in line).map(visit)
    return visits.groupByKey().mapValues(count).values().sum()


def best_shops(sc):
    reviews = sc.textFile(INPUTS.path("reviews"), PARTS).map(json.loads).filter(lambda r: r["date"][:4] >= "1994")
    sums = reviews.map(lambda r: (r["shop"], r["stars"])).aggregateByKey(
        (0, 0), lambda a, stars: (a[0] + stars, a[1] + 1), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    return [[shop] for shop, _ in sums.mapValues(lambda a: a[0] / a[1]).takeOrdered(5, key=lambda kv: (-kv[1], kv[0]))]


def clean_listing(line):
    number, title, city, postcode, facts, price = line.split(";")
    try:
        dollars = int(price.lstrip("$").replace(",", ""))
    except ValueError:
        return []
    rooms = int(facts[: facts.find(" bd")])
    area = int(facts[facts.rfind(", ") + 2 : -5].replace(",", ""))
    if "house" not in title.lower() or rooms >= 10:
        return []
    return [f"{number},{city.strip().title()},{int(postcode):05d},{rooms},{area},{dollars},{dollars / area:.2f}"]


def clean_and_save(sc):
    lines = sc.textFile(INPUTS.path("listings"), PARTS)
    header = lines.first()
    return saved(lines.filter(lambda line: line != header).flatMap(clean_listing))


STOP_WORDS = {"at", "in", "is", "it", "no", "on", "so", "to"}


def frequent_words(sc):
    words = (
        sc.textFile(INPUTS.path("prose"), PARTS)
        .flatMap(lambda line: line.lower().split())
        .map(lambda word: word.strip(".,?"))
    )
    counts = (
        words.filter(lambda word: word not in STOP_WORDS).map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    )
    return counts.takeOrdered(5, key=lambda kv: (-kv[1], kv[0]))


def sort_and_save(sc):
    return saved(sc.textFile(INPUTS.path("log"), PARTS).sortBy(lambda line: line))


def nearest(point, centres):
    best, best_distance = 0, float("inf")
    for index, centre in enumerate(centres):
        distance = sum((a - b) ** 2 for a, b in zip(point, centre))
        if distance < best_distance:
            best, best_distance = index, distance
    return best


def k_means(sc, rounds=3):
    points = sc.textFile(INPUTS.path("points"), PARTS).map(lambda line: [float(x) for x in line.split(",")]).cache()
    centres = points.take(8)
    for _ in range(rounds):
        shared = sc.broadcast(centres)
        members = points.map(lambda p, shared=shared: (nearest(p, shared.value), (p, 1)))
        sums = members.reduceByKey(lambda a, b: ([x + y for x, y in zip(a[0], b[0])], a[1] + b[1]))
        centres = [[x / n for x in total] for _, (total, n) in sorted(sums.collect())]
    points.unpersist()
    return [round(centre[0], 3) for centre in centres]


WORKLOADS = [
    pricing_summary,
    discount_revenue,
    top_customers,
    heavy_pages,
    sessions,
    best_shops,
    clean_and_save,
    frequent_words,
    sort_and_save,
    k_means,
]


if __name__ == "__main__":
    main(WORKLOADS, globals(), INPUTS.write, repeat=1)
