"""The files that course_workloads.py reads: invented data, in the layouts of well-known public sets."""

import json

from harness.inputs import Inputs, vocabulary, zipf
from harness.measure import scaled

MOVIES = 9000
GENRES = ["Action", "Comedy", "Crime", "Drama", "Horror", "Romance", "Sci-Fi"]
NAMES = ["Ada", "Björn", "Chen", "Dara", "Emeka", "Farah", "Goran", "Hana", "Iñigo", "Jun", "Kofi", "Lena"]


def movie_lines(rng):
    words, _ = vocabulary(rng, 3000)
    yield "movieId,title,genres"
    for movie in range(1, MOVIES + 1):
        title, year = " ".join(rng.sample(words, rng.randint(1, 4))).title(), rng.randint(1930, 2020)
        title = f'"{title}, The ({year})"' if movie % 6 == 0 else f"{title} ({year})"
        yield f"{movie},{title},{'|'.join(rng.sample(GENRES, rng.randint(1, 3)))}"


def rating_lines(rng):
    yield "userId,movieId,rating,timestamp"
    for i, movie in enumerate(rng.choices(range(1, MOVIES + 1), cum_weights=zipf(MOVIES), k=scaled(2_000_000))):
        yield f"{i // 140 + 1},{movie},{rng.randint(1 + movie % 5, 10) / 2},{rng.randrange(9 * 10**8, 16 * 10**8)}"


def access_lines(rng):
    count = scaled(400_000)
    pages = rng.choices(range(5000), cum_weights=zipf(5000), k=count)
    for i, page in enumerate(pages):
        host, second = rng.randrange(30_000), i * 28 * 86400 // count
        name = f"host{host}.example.net" if host % 3 else f"192.0.{host // 256}.{host % 256}"
        stamp = f"{1 + second // 86400:02}/Aug/1995:{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"
        status = rng.choices((200, 304, 302, 404), (85, 9, 3, 3))[0]
        size = rng.randrange(100, 80_000) if status == 200 else "-"
        line = f'{name} - - [{stamp} -0400] "GET /missions/{page % 40}/page{page}.html HTTP/1.0" {status} {size}'
        yield line.replace('"GET ', "", 1) if i % 2503 == 0 else line


def people_lines(rng):
    for i in range(scaled(2_500_000)):
        yield f"{i},{rng.choice(NAMES)},{rng.randint(18, 69)},{rng.randint(1, 499)}"


def weather_lines(rng):
    for i in range(scaled(3_000_000)):
        kind = ("TMAX", "TMIN", "PRCP")[i % 3]
        value = rng.randrange(300) if kind == "PRCP" else round(rng.gauss(180 if kind == "TMAX" else 60, 90))
        day = f"{1900 + i // 403_200}{1 + i // 33_600 % 12:02}{1 + i // 1200 % 28:02}"
        yield f"ITE{i // 3 % 400:08},{day},{kind},{value},,,E,"


def document_lines(rng):
    words, weights = vocabulary(rng, 40_000)
    for i in range(scaled(30_000)):
        sentences = (" ".join(rng.choices(words, cum_weights=weights, k=rng.randint(4, 16))) for _ in range(4))
        yield f"doc{i}\t" + " ".join(sentence.capitalize() + rng.choice(".!?;") for sentence in sentences)


def friend_lines(rng):
    count = scaled(40_000)
    friends = [set() for _ in range(count)]
    for user in range(count):
        for friend in {(user + rng.randint(1, 60)) % count for _ in range(8)} - {user}:
            friends[user].add(friend)
            friends[friend].add(user)
    for user in range(count):
        yield f"{user}\t{','.join(map(str, sorted(friends[user])))}"


def basket_lines(rng):
    products = [f"{rng.choice(('DAI', 'ELE', 'FRO', 'GRO', 'SNA'))}{number}" for number in range(10_000, 14_000)]
    weights = zipf(len(products))
    for _ in range(scaled(150_000)):
        yield " ".join(rng.choices(products, cum_weights=weights, k=rng.randint(1, 12))) + " "


def tweet_lines(rng):
    words, weights = vocabulary(rng, 20_000)
    for i in range(scaled(300_000)):
        user = rng.randrange(50_000)
        tags = rng.choices(words, cum_weights=weights, k=rng.choice((0, 0, 1, 2, 3)))
        text = [*rng.choices(words, cum_weights=weights, k=12), *(f"#{tag}" for tag in tags), "🙂" * (i % 9 == 0)]
        tweet = {
            "id": 10**18 + i,
            "text": " ".join(text).strip(),
            "lang": rng.choices(("en", "es", "ja", "pt", "und"), (60, 15, 12, 8, 5))[0],
            "user": {"id": user, "screen_name": f"user_{user}", "followers_count": user * 7919 % 9000},
            "coordinates": [rng.uniform(-180, 180), rng.uniform(-90, 90)] if i % 20 == 0 else None,
            "entities": {"hashtags": [{"text": tag.title() if i % 4 == 0 else tag} for tag in tags]},
            "retweeted": i % 3 == 0,
        }
        line = json.dumps({"delete": {"status": {"id": 10**18 + i}}} if i % 50 == 49 else tweet)
        yield line[:60] if i % 4001 == 0 else line


def trip_lines(rng):
    yield "vendor,pickup,dropoff,passengers,miles,payment,fare,tip"
    for i in range(scaled(1_000_000)):
        day, start, minutes = rng.randint(1, 28), rng.randrange(22 * 60), rng.randint(2, 90)
        times = [f"2019-03-{day:02} {at // 60:02}:{at % 60:02}:{i % 60:02}" for at in (start, start + minutes)]
        fare, card = 2.5 + minutes * rng.uniform(0.4, 1.2), rng.random() < 0.7
        line = (
            f"{1 + i % 2},{times[0]},{times[1]},{'' if i % 499 == 0 else rng.randint(1, 6)},{minutes / 5:.2f},"
            f"{'card' if card else 'cash'},{fare:.2f},{fare * rng.uniform(0, 0.3) * card:.2f}"
        )
        yield line[:25] if i % 3001 == 0 else line


def sale_lines(rng):
    prices = [rng.randrange(99, 20_000) / 100 for _ in range(3000)]
    countries = ["United Kingdom", "Germany", "France", "EIRE", "España", "Norway"]
    for i in range(scaled(1_000_000)):
        product, customer = rng.randrange(3000), rng.randrange(12_000, 18_000)
        yield (
            f"{'C' * (i // 8 % 47 == 0)}{500_000 + i // 8};P{product};{rng.randint(1, 24)};{prices[product]};"
            f"2011-{rng.randint(1, 12):02}-{rng.randint(1, 28):02};"
            f"{customer if i % 13 else ''};{countries[customer % 6]}"
        )


INPUTS = Inputs(
    "emberline-bench-course-v1",
    movies=movie_lines,
    ratings=rating_lines,
    access=access_lines,
    people=people_lines,
    weather=weather_lines,
    documents=document_lines,
    friends=friend_lines,
    baskets=basket_lines,
    tweets=tweet_lines,
    trips=trip_lines,
    sales=sale_lines,
)
