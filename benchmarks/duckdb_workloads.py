"""The file workloads that SQL can say, on DuckDB: `python duckdb_workloads.py [NAME...]`."""

import sys

from file_inputs import INPUTS
from file_workloads import REQUEST, STOP_WORDS
from harness.inputs import COPIES
from harness.measure import measure


def quoted(text):
    return "'{}'".format(text.replace("'", "''"))


def files(name, copies=COPIES):
    return f"[{', '.join([quoted(INPUTS.once(name))] * copies)}]"


def table(name, fields=1, copies=COPIES):
    names = [f"f{index}" for index in range(fields)]
    return f"read_csv({files(name, copies)}, delim='|', quote='', header=false, names={names})"


QUERIES = {
    "pricing_summary": f"""
        select f8, f9, sum(f4), round(sum(f5 * (1 - f6)) / 1e6)::bigint,
            round(sum(f5 * (1 - f6) * (1 + f7)) / 1e6)::bigint, count(*)
        from {table("items", 14)} where f10 <= '1998-09-02' group by all order by all""",
    "discount_revenue": f"""
        select round(sum(f5 * f6) / 1000)::bigint from {table("items", 14)}
        where year(f10) = 1994 and f6 between 0.05 and 0.07 and f4 < 24""",
    "top_customers": f"""
        select o.f1::varchar c, sum(i.f4) s
        from {table("orders", 5, copies=1)} o join {table("items", 14)} i on o.f0 = i.f0
        where o.f3 < '1996-03-15' and i.f10 > '1994-03-15' group by c order by s desc, c limit 5""",
    "heavy_pages": f"""
        select r.path, sum(coalesce(try_cast(r.size as bigint), 0)) s
        from (
            select regexp_extract(f0, {quoted(REQUEST.pattern)}, ['host', 'time', 'verb', 'path', 'status', 'size']) r
            from {table("log")})
        where r.status != '' and r.status < '400' group by r.path order by s desc, r.path limit 5""",
    "best_shops": f"""
        select shop from read_json({files("reviews")}, format='newline_delimited') where year(date) >= 1994
        group by shop order by avg(stars) desc, shop limit 5""",
    "frequent_words": f"""
        select w, count(*) n from (select trim(unnest(string_split(lower(f0), ' ')), '.,?') w from {table("prose")})
        where w not in {tuple(STOP_WORDS)} group by w order by n desc, w limit 5""",
}

if __name__ == "__main__":
    import duckdb

    INPUTS.write()
    for name in sys.argv[1:] or QUERIES:
        measure(name, lambda name=name: duckdb.sql(QUERIES[name]).fetchall(), repeat=1)
