"""Jobs in the styles of Spark courses and log pipelines, to show whether the gains are general.

Run it as file_workloads.py is run. The jobs are written as people write them, habits and waste included. Never reword
one to suit the engine.
"""

import csv
import json
import math
import re
from collections import Counter, namedtuple
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import combinations
from operator import add, itemgetter
from random import random

from pyspark.sql import Row

from course_inputs import INPUTS
from harness.inputs import COPIES
from harness.measure import main, scaled


def load_movie_names():
    with open(INPUTS.once("movies"), encoding="utf-8", newline="") as file:
        return {int(row["movieId"]): row["title"] for row in csv.DictReader(file)}


def best_movies(sc):
    names = sc.broadcast(load_movie_names())
    lines = sc.textFile(INPUTS.path("ratings"))
    header = lines.first()
    rows = lines.filter(lambda line: line != header).mapPartitions(lambda part: csv.reader(part))
    ratings = rows.map(lambda row: (int(row[1]), float(row[2])))
    totals = ratings.combineByKey(
        lambda rating: (rating, 1),
        lambda acc, rating: (acc[0] + rating, acc[1] + 1),
        lambda x, y: (x[0] + y[0], x[1] + y[1]),
    )
    popular = totals.filter(lambda x: x[1][1] >= 20)
    return popular.map(lambda x: (x[1][0] / x[1][1], names.value[x[0]], x[1][1])).top(5)


APACHE_PATTERN = r'^(\S+) (\S+) (\S+) \[([\w:/]+\s[+\-]\d{4})\] "(\S+) (\S+)\s*(\S*)" (\d{3}) (\S+)'
Failure = namedtuple("Failure", ["day", "hour", "endpoint"])


def parse_apache_line(logline):
    match = re.search(APACHE_PATTERN, logline)
    if match is None:
        return logline, 0
    size_field = match.group(9)
    row = Row(
        host=match.group(1),
        date_time=datetime.strptime(match.group(4)[:20], "%d/%b/%Y:%H:%M:%S"),
        method=match.group(5),
        endpoint=match.group(6),
        response_code=int(match.group(8)),
        content_size=0 if size_field == "-" else int(size_field),
    )
    return row, 1


def apache_logs(sc):
    parsed = sc.textFile(INPUTS.path("access")).map(parse_apache_line)
    logs = parsed.filter(lambda s: s[1] == 1).map(lambda s: s[0]).cache()
    sizes = logs.map(lambda log: log.content_size)
    average_size = sizes.reduce(lambda a, b: a + b) // sizes.count()
    daily_hosts = logs.map(lambda log: (log.date_time.day, log.host)).distinct().countByKey()
    not_found = logs.filter(lambda log: log.response_code == 404)
    failures = not_found.map(lambda log: Failure(log.date_time.day, log.date_time.hour, log.endpoint))
    worst = failures.map(lambda f: (f.endpoint, 1)).reduceByKey(add).takeOrdered(3, lambda s: (-s[1], s[0]))
    logs.unpersist()
    return [average_size, sorted(daily_hosts.items())[:3], worst]


def parse_person(line):
    fields = line.split(",")
    age = int(fields[2])
    num_friends = int(fields[3])
    return (age, num_friends)


def friends_by_age(sc):
    rdd = sc.textFile(INPUTS.path("people")).map(parse_person)
    totals_by_age = rdd.mapValues(lambda x: (x, 1)).reduceByKey(lambda x, y: (x[0] + y[0], x[1] + y[1]))
    return totals_by_age.mapValues(lambda x: x[0] / x[1]).sortByKey().collect()[:5]


def parse_observation(line):
    fields = line.split(",")
    fahrenheit = float(fields[3]) * 0.1 * (9.0 / 5.0) + 32.0
    return (fields[0], fields[2], fahrenheit)


def min_temperatures(sc):
    observations = sc.textFile(INPUTS.path("weather")).map(parse_observation)
    minimums = observations.filter(lambda x: "TMIN" in x[1]).map(lambda x: (x[0], x[2]))
    results = minimums.reduceByKey(lambda x, y: min(x, y)).collect()
    return [f"{station}\t{temperature:.2f}F" for station, temperature in sorted(results)[:5]]


def postings(line):
    doc_id, text = line.split("\t", 1)
    for word in re.split(r"\W+", text.lower()):
        if word:
            yield word, doc_id


def inverted_index(sc):
    pairs = sc.textFile(INPUTS.path("documents")).flatMap(postings)
    index = pairs.groupByKey().mapValues(lambda docs: sorted(set(docs)))
    entries = index.map(lambda entry: entry[0] + ": " + ", ".join(entry[1]))
    return entries.map(lambda entry: (len(entry), entry[:30])).top(5)


def ngrams_of(tokens, n):
    return [" ".join(tokens[i : i + n]) for i in range(len(tokens) - n + 1)]


def ngrams(sc):
    sentences = (
        sc.textFile(INPUTS.path("documents"))
        .map(lambda line: line.partition("\t")[2])
        .flatMap(lambda text: re.split(r"[.!?;]\s*", text))
        .map(str.lower)
        .map(str.split)
    )
    counts = sentences.flatMap(partial(ngrams_of, n=2)).map(lambda gram: (gram, 1)).reduceByKey(add)
    return counts.filter(lambda x: x[1] > 1).map(lambda x: (x[1], x[0])).sortByKey(False).keys().take(5)


class Tokenizer:
    def __init__(self, stop_words, min_length=3):
        self.pattern = re.compile(r"\w+")
        self.stop_words = set(stop_words)
        self.min_length = min_length

    def tokenize(self, text):
        words = self.pattern.findall(text.lower())
        return [word for word in words if len(word) >= self.min_length and word not in self.stop_words]


def term_frequencies(tokens):
    counts = {}
    for token in tokens:
        counts[token] = counts.get(token, 0) + 1
    return [(token, count / len(tokens)) for token, count in counts.items()]


def tf_idf(sc):
    tokenizer = Tokenizer(["the", "and", "not", "are", "this"])
    documents = sc.textFile(INPUTS.path("documents")).map(lambda line: tuple(line.split("\t")))
    tokens = documents.mapValues(tokenizer.tokenize).cache()
    total = tokens.count()
    tf = tokens.flatMapValues(term_frequencies).map(lambda x: (x[1][0], (x[0], x[1][1])))
    df = tokens.flatMap(lambda x: set(x[1])).map(lambda term: (term, 1)).reduceByKey(add)
    idf = df.mapValues(lambda count: math.log(total / count))
    scores = tf.join(idf).map(lambda x: (round(x[1][0][1] * x[1][1], 6), x[0], x[1][0][0]))
    best = scores.top(5)
    tokens.unpersist()
    return best


def friend_pairs(line):
    user, _, listed = line.partition("\t")
    user = int(user)
    friends = [int(friend) for friend in listed.split(",") if friend]
    return [(tuple(sorted((user, friend))), set(friends)) for friend in friends]


def mutual_friends(sc):
    common = sc.textFile(INPUTS.path("friends")).flatMap(friend_pairs).reduceByKey(lambda a, b: a & b)
    return common.mapValues(sorted).takeOrdered(5, key=lambda pair: (-len(pair[1]), pair[0]))


def market_baskets(sc):
    baskets = sc.textFile(INPUTS.path("baskets")).map(lambda line: sorted(set(line.strip().split(" ")))).cache()
    support = baskets.count() // 1000
    item_counts = baskets.flatMap(lambda basket: [(item, 1) for item in basket]).reduceByKey(add)
    frequent = sc.broadcast(item_counts.filter(lambda x: x[1] >= support).collectAsMap())

    def candidate_pairs(basket):
        items = [item for item in basket if item in frequent.value]
        return [(pair, 1) for pair in combinations(items, 2)]

    def rules(counted):
        (a, b), count = counted
        yield count / frequent.value[a], a, b
        yield count / frequent.value[b], b, a

    pairs = baskets.flatMap(candidate_pairs).reduceByKey(add).filter(lambda x: x[1] >= support)
    best = pairs.flatMap(rules).top(5)
    baskets.unpersist()
    return best


def safe_parse(raw):
    try:
        tweet = json.loads(raw)
    except ValueError:
        return None
    return tweet if "text" in tweet else None


def hashtags(tweet):
    return [tag["text"].lower() for tag in tweet.get("entities", {}).get("hashtags", [])]


def count_tags(counter, tags):
    counter.update(tags)
    return counter


def trending_hashtags(sc):
    tweets = sc.textFile(INPUTS.path("tweets")).map(safe_parse).filter(bool)
    influential = tweets.filter(lambda t: not t["retweeted"] and t["user"]["followers_count"] > 500)
    by_language = influential.map(lambda t: (t["lang"], hashtags(t))).aggregateByKey(Counter(), count_tags, add)
    return sorted(by_language.mapValues(lambda counter: [n for _, n in counter.most_common(3)]).collect())


def taxi_trips(sc):
    malformed, unreadable = sc.accumulator(0), sc.accumulator(0)

    def parse_trips(lines):
        for line in lines:
            if line.startswith("vendor"):
                continue
            parts = line.rstrip().split(",")
            if len(parts) != 8:
                malformed.add(1)
                continue
            try:
                pickup, dropoff = datetime.fromisoformat(parts[1]), datetime.fromisoformat(parts[2])
                trip = {"passengers": int(parts[3]), "fare": float(parts[6]), "tip": float(parts[7])}
            except ValueError:
                unreadable.add(1)
            else:
                trip["hour"] = pickup.hour
                trip["minutes"] = (dropoff - pickup).total_seconds() / 60
                yield trip

    trips = sc.textFile(INPUTS.path("trips")).mapPartitions(parse_trips)
    hourly = trips.map(lambda t: (t["hour"], (t["fare"] + t["tip"], t["minutes"], t["passengers"])))
    totals = hourly.reduceByKey(lambda a, b: tuple(x + y for x, y in zip(a, b)))
    rates = totals.map(lambda kv: (kv[0], round(kv[1][0] / kv[1][1], 4), kv[1][2])).collect()
    return [sorted(rates, key=itemgetter(0))[:4], malformed.value, unreadable.value]


@dataclass
class Sale:
    invoice: str
    product: str
    quantity: int
    unit_price: float
    day: date
    customer: int | None
    country: str

    @classmethod
    def from_line(cls, line):
        invoice, product, quantity, price, day, customer, country = line.split(";")
        known = int(customer) if customer else None
        return cls(invoice, product, int(quantity), float(price), date.fromisoformat(day), known, country)

    @property
    def amount(self):
        return self.quantity * self.unit_price

    def is_valid(self):
        return self.customer is not None and not self.invoice.startswith("C")


def retail_sales(sc):
    sales = sc.textFile(INPUTS.path("sales")).map(Sale.from_line).filter(Sale.is_valid)
    monthly = sales.keyBy(lambda sale: (sale.country, sale.day.strftime("%Y-%m"))).mapValues(lambda sale: sale.amount)
    revenue = monthly.foldByKey(0.0, add).sortBy(itemgetter(1), ascending=False)
    return revenue.map(lambda kv: "%s %s: %.0fk" % (kv[0][0], kv[0][1], kv[1] / 1000)).take(5)


def spark_pi(sc):
    samples = max(scaled(10_000_000), 200_000) * COPIES

    def inside(_):
        x, y = random(), random()
        return x**2 + y**2 < 1

    hits = sc.parallelize(range(samples)).filter(inside).count()
    return abs(4.0 * hits / samples - math.pi) < 0.025  # over six standard deviations, for the fewest samples


WORKLOADS = [
    *(best_movies, apache_logs, friends_by_age, min_temperatures, inverted_index, ngrams, tf_idf, mutual_friends),
    *(market_baskets, trending_hashtags, taxi_trips, retail_sales, spark_pi),
]

if __name__ == "__main__":
    main(WORKLOADS, globals(), INPUTS.write, repeat=1)
