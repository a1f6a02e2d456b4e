"""The workloads on dask.bag, with one single-threaded worker process per core: `python dask_workloads.py [NAME...]`.

A bag has no sort, no outer join and no join of two partitioned sides, so the workloads built on those are absent.
`groupby` uses the shuffle meant for one machine: with the default one, `cache_group` does not end in 15 minutes.
"""

import os
import sys
from operator import add, itemgetter

import more_workloads as more
import workloads as reference
from harness.measure import CORES, measure, scaled
from workloads import PARTS, scramble

first, second = itemgetter(0), itemgetter(1)


def numbers(n, parts=PARTS):
    import dask.bag

    return dask.bag.range(n, npartitions=min(n, parts))


def sum_by_key(pairs):
    return pairs.foldby(first, lambda total, kv: total + kv[1], 0, add, 0)


def pi(n=reference.DARTS):
    return round(4 * numbers(n).map(reference.in_circle).fold(add).compute() / n, 1)


def pipeline(n=scaled(10_000_000)):
    pairs = numbers(n).map(lambda x: x * 3).filter(lambda x: x % 2 == 0).map(lambda x: (x % 7, x))
    return pairs.map(lambda kv: (kv[0], kv[1] + 1)).map(lambda kv: kv[0] + kv[1]).sum().compute()


def cache_group(n=scaled(10_000_000)):
    data = numbers(n).map(lambda x: ((x + 1) % 100, x + 1)).persist()
    total = data.count().compute()
    sizes = data.groupby(first, shuffle="disk").map(lambda kv: (kv[0], len(kv[1]))).compute()
    return [total, sorted(sizes)[0][1], len(sizes)]


def wordcount():
    import dask.bag

    path = reference.corpus()
    lines = dask.bag.read_text(path, blocksize=os.path.getsize(path) // PARTS + 1)
    return lines.map(str.split).flatten().frequencies().topk(2, key=second).compute()


def join(n=scaled(2_000_000)):
    users = numbers(n // 4, 1).map(lambda u: (u, f"region{u % 50}"))
    orders = numbers(n).map(lambda i: (scramble(i) % (n // 4), i % 100))
    return max(sum_by_key(orders.join(users, first).map(lambda pair: (pair[0][1], pair[1][1]))).compute())


def distinct(n=scaled(3_000_000)):
    return numbers(n).map(lambda i: (scramble(i) % 1000, scramble(i) // 1000 % 997)).distinct().count().compute()


def cached_queries(n=scaled(2_000_000), queries=20):
    log = numbers(n).map(reference.log_record).persist()
    return sum(log.filter(lambda r, q=q: r[1] == 500 and r[2] > q * 400).count().compute() for q in range(queries))


def collect_large(n=scaled(3_000_000)):
    rows = numbers(n).map(lambda i: (i, f"row{i}")).compute()
    return [len(rows), rows[-1]]


def small_jobs(jobs=scaled(50)):
    return sum(max(sum_by_key(numbers(100, 2).map(lambda x, j=j: (x % 5, x + j))).compute())[1] for j in range(jobs))


def many_tasks(tasks=scaled(500)):
    return numbers(tasks, tasks).map(lambda x: x + 1).sum().compute()


def tuple_keys(n=scaled(2_000_000)):
    readings = numbers(n).map(more.reading)
    sums = readings.foldby(
        first, lambda a, kv: (a[0] + kv[1], a[1] + 1), (0, 0), lambda a, b: (a[0] + b[0], a[1] + b[1]), (0, 0)
    )
    return sums.map(lambda kv: kv[1][0] // kv[1][1]).sum().compute()


def string_keys(n=scaled(2_000_000)):
    clicks = numbers(n).map(lambda i: (f"user-{more.mix(i) % (n // 8):08d}", f"/item/{i % 97}"))
    return clicks.groupby(first, shuffle="disk").map(lambda kv: len(set(map(second, kv[1])))).sum().compute()


def dict_records(n=scaled(1_000_000), queries=4):
    orders = numbers(n).map(more.order).persist()
    chosen = [orders.filter(lambda o, least=least: o["paid"] and o["items"] > least) for least in range(queries)]
    return [max(sum_by_key(bag.map(lambda o: (o["country"], o["items"] * o["cents"]))).compute()) for bag in chosen]


def namedtuple_records(n=scaled(1_500_000)):
    trades = numbers(n).map(more.trade).filter(lambda t: t.price > 1000)
    return trades.foldby(lambda t: (t.symbol, t.day), more.dearer).map(lambda kv: kv[1].volume).sum().compute()


def numpy_blocks(blocks=scaled(160)):
    data = numbers(blocks).map(more.block).persist()
    return more.k_means(lambda centres: data.map(more.nearest_sums, centres).fold(add).compute())


def named_functions(n=scaled(1_500_000)):
    rows = numbers(n).map(more.csv_line).map(more.parse).filter(more.is_valid)
    return sorted(sum_by_key(rows.map(more.by_tag).flatten()).compute())[:3]


WORKLOADS = [
    *(pi, pipeline, cache_group, wordcount, join, distinct, cached_queries, collect_large, small_jobs, many_tasks),
    *(tuple_keys, string_keys, dict_records, namedtuple_records, numpy_blocks, named_functions),
]

if __name__ == "__main__":
    from distributed import Client

    reference.corpus()
    with Client(n_workers=CORES, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        sum_by_key(numbers(CORES, CORES).map(lambda x: (x, x))).compute()
        for workload in WORKLOADS:
            if workload.__name__ in sys.argv[1:] or not sys.argv[1:]:
                measure(workload.__name__, workload)
