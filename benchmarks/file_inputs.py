"""The files that file_workloads.py reads. A few of their lines are dirty, as real ones are."""

import json

from harness.inputs import Inputs, vocabulary
from harness.measure import scaled

ORDERS = scaled(750_000)


def day(rng):
    return f"{rng.randint(1992, 1998)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def item_lines(rng):
    days = [day(rng) for _ in range(5000)]
    for i in range(4 * ORDERS):
        n = rng.getrandbits(62)
        yield (
            f"{i // 4}|{n % 200_000}|{n % 9973}|{i % 4 + 1}|{n % 50 + 1}|"
            f"{900 + n % 9_999_991 / 100:.2f}|0.{n % 11:02}|0.0{n % 9}|{'ANR'[n % 3]}|{'FO'[n >> 9 & 1]}|"
            f"{days[n % 4999]}|{days[n % 4993]}|{('AIR', 'RAIL', 'SHIP')[n >> 20 & 1]}|deliver in person"
        )


def order_lines(rng):
    for i in range(ORDERS):
        yield f"{i}|{rng.randrange(75_000)}|{rng.choice('FOP')}|{day(rng)}|{rng.randint(1, 5)}-priority"


def log_lines(rng):
    for i in range(scaled(2_000_000)):
        n = rng.getrandbits(62)
        host = n % 60_000
        status = (200, 200, 200, 200, 304, 404, 500)[n % 7]
        line = (
            f"10.{host % 7}.{host // 256}.{host % 256} - - "
            f"[{1 + i // 80_000:02}/Jul/2025:{n % 24:02}:{n % 59:02}:{n % 53:02} +0000] "
            f'"GET /shop/{n % 89}/item{n % 211}.html HTTP/1.1" {status} {"-" if status == 304 else n % 90_001}'
        )
        yield line[:30] if i % 5003 == 0 else line


def review_lines(rng):
    words, weights = vocabulary(rng, 20_000)
    for i in range(scaled(800_000)):
        text = " ".join(rng.choices(words, cum_weights=weights, k=20))
        review = {"id": f"r{i:08x}", "user": f"u{rng.randrange(90_000)}", "shop": f"s{rng.randrange(20_000)}"}
        yield json.dumps(
            review | {"stars": rng.randint(1, 5), "date": day(rng), "tags": ["a", "b"][: i % 3], "text": text}
        )


def listing_lines(rng):
    yield "id;title;city;postcode;facts;price"
    for i in range(scaled(1_500_000)):
        n = rng.getrandbits(62)
        price = "on request" if i % 211 == 0 else f"${50_000 + n % 2_000_003:,}"
        yield (
            f"{i};{('House', 'Condo', 'HOUSE', 'Flat')[n % 4]} for {('sale', 'rent')[n >> 7 & 1]}; "
            f"{('NEWTON', 'salem', 'Quincy', 'zürich')[n % 101 // 33]} ;{n % 9001};"
            f"{1 + n % 11} bds, {1 + n % 3} ba, {400 + n % 4001:,} sqft;{price}"
        )


def prose_lines(rng):
    words, weights = vocabulary(rng, 100_000)
    for _ in range(scaled(1_000_000)):
        yield " ".join(rng.choices(words, cum_weights=weights, k=12)).capitalize() + rng.choice(".,?")


def point_lines(rng):
    for i in range(scaled(300_000)):
        yield ",".join(f"{rng.gauss((i + axis) % 8, 0.7):.4f}" for axis in range(6))


INPUTS = Inputs(
    "emberline-bench-files-v1",
    items=item_lines,
    orders=order_lines,
    log=log_lines,
    reviews=review_lines,
    listings=listing_lines,
    prose=prose_lines,
    points=point_lines,
)
