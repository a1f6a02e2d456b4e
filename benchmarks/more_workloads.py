"""Workloads with other kinds of keys, records and functions, to show whether the gains are general.

Run it as workloads.py is run.
"""

from collections import defaultdict, namedtuple
from operator import add

from harness.measure import main, scaled

PARTS = 8
Trade = namedtuple("Trade", "symbol day price volume")


def mix(i):
    return i * 2246822519 % 4294967279


def reading(i):
    return (f"station{mix(i) % 300}", i % 365), mix(i) % 50


def tuple_keys(sc, n=scaled(2_000_000)):
    readings = sc.parallelize(range(n), PARTS).map(reading).mapValues(lambda degrees: (degrees, 1))
    sums = readings.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return sums.mapValues(lambda total: total[0] // total[1]).values().sum()


def tuple_keys_plain(n=scaled(2_000_000)):
    sums = {}
    for key, degrees in map(reading, range(n)):
        total, count = sums.get(key, (0, 0))
        sums[key] = total + degrees, count + 1
    return sum(total // count for total, count in sums.values())


def string_keys(sc, n=scaled(2_000_000)):
    clicks = sc.parallelize(range(n), PARTS).map(lambda i: (f"user-{mix(i) % (n // 8):08d}", f"/item/{i % 97}"))
    return clicks.groupByKey().map(lambda kv: len(set(kv[1]))).sum()


def string_keys_plain(n=scaled(2_000_000)):
    pages = defaultdict(list)
    for i in range(n):
        pages[f"user-{mix(i) % (n // 8):08d}"].append(f"/item/{i % 97}")
    return sum(len(set(seen)) for seen in pages.values())


def order(i):
    return {"id": i, "country": f"c{mix(i) % 40}", "items": 1 + i % 5, "cents": mix(i) % 9000, "paid": i % 7 > 0}


def dict_records(sc, n=scaled(1_000_000), queries=4):
    orders = sc.parallelize(range(n), PARTS).map(order).cache()
    answers = []
    for least in range(queries):
        chosen = orders.filter(lambda o, least=least: o["paid"] and o["items"] > least)
        answers.append(max(chosen.map(lambda o: (o["country"], o["items"] * o["cents"])).reduceByKey(add).collect()))
    orders.unpersist()
    return answers


def dict_records_plain(n=scaled(1_000_000), queries=4):
    orders = [order(i) for i in range(n)]
    answers = []
    for least in range(queries):
        revenue = defaultdict(int)
        for o in orders:
            if o["paid"] and o["items"] > least:
                revenue[o["country"]] += o["items"] * o["cents"]
        answers.append(max(revenue.items()))
    return answers


def trade(i):
    return Trade(f"S{mix(i) % 500}", i % 250, mix(i) % 10_000, i)


def dearer(a, b):
    return a if (a.price, a.volume) > (b.price, b.volume) else b


def namedtuple_records(sc, n=scaled(1_500_000)):
    trades = sc.parallelize(range(n), PARTS).map(trade).filter(lambda t: t.price > 1000)
    return trades.keyBy(lambda t: (t.symbol, t.day)).reduceByKey(dearer).map(lambda kv: kv[1].volume).sum()


def namedtuple_records_plain(n=scaled(1_500_000)):
    best = {}
    for t in map(trade, range(n)):
        if t.price > 1000:
            key = t.symbol, t.day
            best[key] = dearer(best[key], t) if key in best else t
    return sum(t.volume for t in best.values())


def block(seed):
    import numpy as np

    return np.random.default_rng(seed).normal(size=(4000, 32))


def nearest_sums(points, centres):
    """For each centre: the sum of the points nearest to it, with their count in a last column."""
    import numpy as np

    nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    members = np.eye(len(centres))[nearest]
    return np.column_stack([members.T @ points, members.sum(axis=0)])


def k_means(sum_over_blocks, rounds=10):
    centres = block(0)[:16]
    for _ in range(rounds):
        sums = sum_over_blocks(centres)
        centres = sums[:, :-1] / sums[:, -1:]
    return round(float(abs(centres).sum()), 3)


def numpy_blocks(sc, blocks=scaled(160)):
    data = sc.parallelize(range(blocks), PARTS).map(block).cache()

    def sum_over_blocks(centres):
        shared = sc.broadcast(centres)
        return data.map(lambda points: nearest_sums(points, shared.value)).reduce(add)

    answer = k_means(sum_over_blocks)
    data.unpersist()
    return answer


def numpy_blocks_plain(blocks=scaled(160)):
    data = [block(seed) for seed in range(blocks)]
    return k_means(lambda centres: sum(nearest_sums(points, centres) for points in data))


def csv_line(i):
    return f"{i},{'' if i % 50 == 0 else mix(i) % 1000},t{i % 11};t{mix(i) % 13}"


def parse(line):
    number, amount, tags = line.split(",")
    if not amount:
        return None
    return int(number), int(amount), tags


def is_valid(row):
    return row is not None and row[1] >= 10


def by_tag(row):
    _, amount, tags = row
    for tag in tags.split(";"):
        yield tag, amount


def plus(a, b):
    return a + b


def named_functions(sc, n=scaled(1_500_000)):
    rows = sc.parallelize(range(n), PARTS).map(csv_line).map(parse).filter(is_valid)
    return sorted(rows.flatMap(by_tag).reduceByKey(plus).collect())[:3]


def named_functions_plain(n=scaled(1_500_000)):
    totals = defaultdict(int)
    for row in filter(is_valid, map(parse, map(csv_line, range(n)))):
        for tag, amount in by_tag(row):
            totals[tag] += amount
    return sorted(totals.items())[:3]


def outer_joins(sc, n=scaled(600_000)):
    stock = sc.parallelize(range(n), PARTS).map(lambda i: (2 * i, i % 90))
    sales = sc.parallelize(range(n), PARTS).map(lambda i: (mix(i) % (3 * n), i % 7))
    unknown = sales.leftOuterJoin(stock).filter(lambda kv: kv[1][1] is None).count()
    return [unknown, stock.fullOuterJoin(sales).map(lambda kv: (kv[1][0] or 0) - (kv[1][1] or 0)).sum()]


def outer_joins_plain(n=scaled(600_000)):
    stock = {2 * i: i % 90 for i in range(n)}
    sales = [(mix(i) % (3 * n), i % 7) for i in range(n)]
    sold = {item for item, _ in sales}
    unknown = sum(1 for item, _ in sales if item not in stock)
    unsold = sum(count for item, count in stock.items() if item not in sold)
    return [unknown, unsold + sum(stock.get(item, 0) - count for item, count in sales)]


WORKLOADS = [tuple_keys, string_keys, dict_records, namedtuple_records, numpy_blocks, named_functions, outer_joins]

if __name__ == "__main__":
    main(WORKLOADS, globals())
