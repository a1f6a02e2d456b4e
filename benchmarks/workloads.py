"""The reference workloads: ordinary PySpark programs, each beside the same job in plain Python.

    python workloads.py spark [NAME...]              on Apache Spark
    emberline submit workloads.py spark [NAME...]    on Emberline
    python workloads.py plain [NAME...]              one process, no engine

compare.py runs all three and sets them side by side. No version touches the interpreter's settings.
"""

import os
import random
import tempfile
from collections import Counter, defaultdict
from itertools import accumulate
from operator import add
from pathlib import Path

from harness.measure import main, scaled

PARTS = 8
DARTS = max(scaled(10_000_000), 1_000_000)  # with fewer, chance would change the answer


def corpus():
    """About 45 MB of Zipf-distributed words, written once."""
    count = scaled(500_000)
    path = Path(tempfile.gettempdir()) / f"emberline-bench-corpus-{count}.txt"
    if not path.exists():
        rng = random.Random(1)
        words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(3, 10))) for _ in range(100_000)]
        weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        lines = (" ".join(rng.choices(words, cum_weights=weights, k=12)) for _ in range(count))
        unfinished = path.with_suffix(f".{os.getpid()}")
        unfinished.write_text("\n".join(lines) + "\n")
        unfinished.rename(path)
    return str(path)


def scramble(i):
    return i * 2654435761 % 4294967291


def in_circle(_):
    x = random.random() * 2 - 1
    y = random.random() * 2 - 1
    return 1 if x * x + y * y <= 1 else 0


def pi(sc, n=DARTS):
    return round(4 * sc.parallelize(range(n), PARTS).map(in_circle).reduce(add) / n, 1)


def pi_plain(n=DARTS):
    return round(4 * sum(map(in_circle, range(n))) / n, 1)


def pipeline(sc, n=scaled(10_000_000)):
    numbers = sc.parallelize(range(n), PARTS).map(lambda x: x * 3).filter(lambda x: x % 2 == 0)
    return numbers.map(lambda x: (x % 7, x)).mapValues(lambda v: v + 1).map(lambda kv: kv[0] + kv[1]).sum()


def pipeline_plain(n=scaled(10_000_000)):
    return sum(y % 7 + y + 1 for y in (x * 3 for x in range(n)) if y % 2 == 0)


def cache_group(sc, n=scaled(10_000_000)):
    data = sc.parallelize(range(1, n + 1), PARTS).map(lambda x: (x % 100, x)).cache()
    total = data.count()
    sizes = data.groupByKey().map(lambda kv: (kv[0], len(kv[1]))).collect()
    data.unpersist()
    return [total, sorted(sizes)[0][1], len(sizes)]


def cache_group_plain(n=scaled(10_000_000)):
    data = [(x % 100, x) for x in range(1, n + 1)]
    groups = defaultdict(list)
    for key, value in data:
        groups[key].append(value)
    return [len(data), len(groups[0]), len(groups)]


def wordcount(sc):
    words = sc.textFile(corpus(), PARTS).flatMap(lambda line: line.split())
    counts = words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    return counts.takeOrdered(2, key=lambda kv: -kv[1])


def wordcount_plain():
    with open(corpus()) as lines:
        return Counter(word for line in lines for word in line.split()).most_common(2)


def sort(sc, n=scaled(2_000_000)):
    records = sc.parallelize(range(n), PARTS).map(lambda i: (f"{scramble(i):010d}", i))
    return records.sortByKey().zipWithIndex().map(lambda r: r[0][1] * r[1] % 1009).sum()


def sort_plain(n=scaled(2_000_000)):
    records = sorted(((f"{scramble(i):010d}", i) for i in range(n)), key=lambda kv: kv[0])
    return sum(value * index % 1009 for index, (_, value) in enumerate(records))


def join(sc, n=scaled(2_000_000)):
    users = sc.parallelize(range(n // 4), PARTS).map(lambda u: (u, f"region{u % 50}"))
    orders = sc.parallelize(range(n), PARTS).map(lambda i: (scramble(i) % (n // 4), i % 100))
    return max(orders.join(users).map(lambda kv: (kv[1][1], kv[1][0])).reduceByKey(add).collect())


def join_plain(n=scaled(2_000_000)):
    users = {u: f"region{u % 50}" for u in range(n // 4)}
    totals = defaultdict(int)
    for i in range(n):
        totals[users[scramble(i) % (n // 4)]] += i % 100
    return max(totals.items())


def distinct(sc, n=scaled(3_000_000)):
    pairs = sc.parallelize(range(n), PARTS).map(lambda i: (scramble(i) % 1000, scramble(i) // 1000 % 997))
    return pairs.distinct().count()


def distinct_plain(n=scaled(3_000_000)):
    return len({(scramble(i) % 1000, scramble(i) // 1000 % 997) for i in range(n)})


def edge(i, pages):
    return i % pages, scramble(i) % (1 + scramble(i + 7) % pages)


def pagerank(sc, pages=scaled(50_000), edges=scaled(500_000), rounds=8):
    links = sc.parallelize(range(edges), PARTS).map(lambda i: edge(i, pages)).groupByKey().cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(rounds):
        shares = links.join(ranks).flatMap(lambda kv: [(to, kv[1][1] / len(kv[1][0])) for to in kv[1][0]])
        ranks = shares.reduceByKey(add).mapValues(lambda rank: 0.15 + 0.85 * rank)
    best = ranks.values().max()
    links.unpersist()
    return round(best, 4)


def pagerank_plain(pages=scaled(50_000), edges=scaled(500_000), rounds=8):
    links = defaultdict(list)
    for i in range(edges):
        source, to = edge(i, pages)
        links[source].append(to)
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(rounds):
        sums = defaultdict(float)
        for page, rank in ranks.items():
            for to in links[page]:
                sums[to] += rank / len(links[page])
        ranks = {page: 0.15 + 0.85 * rank for page, rank in sums.items()}
    return round(max(ranks.values()), 4)


def log_record(i):
    return f"host{scramble(i) % 200}", 200 + scramble(i) % 5 * 100, scramble(i) % 9000, f"/page/{i % 5000}"


def cached_queries(sc, n=scaled(2_000_000), queries=20):
    log = sc.parallelize(range(n), PARTS).map(log_record).cache()
    hits = [log.filter(lambda r, q=q: r[1] == 500 and r[2] > q * 400).count() for q in range(queries)]
    log.unpersist()
    return sum(hits)


def cached_queries_plain(n=scaled(2_000_000), queries=20):
    log = [log_record(i) for i in range(n)]
    return sum(sum(1 for r in log if r[1] == 500 and r[2] > q * 400) for q in range(queries))


def collect_large(sc, n=scaled(3_000_000)):
    rows = sc.parallelize(range(n), PARTS).map(lambda i: (i, f"row{i}")).collect()
    return [len(rows), rows[-1]]


def collect_large_plain(n=scaled(3_000_000)):
    rows = [(i, f"row{i}") for i in range(n)]
    return [len(rows), rows[-1]]


def small_jobs(sc, jobs=scaled(50)):
    def job(j):
        return sc.parallelize(range(100), 2).map(lambda x: (x % 5, x + j)).reduceByKey(add).collect()

    return sum(max(job(j))[1] for j in range(jobs))


def many_tasks(sc, tasks=scaled(500)):
    return sc.parallelize(range(tasks), tasks).map(lambda x: x + 1).sum()


THROUGHPUT = [pi, pipeline, cache_group, wordcount, sort, join, distinct, pagerank, cached_queries, collect_large]
LATENCY = [small_jobs, many_tasks]


if __name__ == "__main__":
    main(THROUGHPUT + LATENCY, globals(), corpus)
