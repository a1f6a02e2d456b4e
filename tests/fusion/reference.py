"""What a pipeline means: plain generators, chained. And helpers to run the real thing beside it."""

import linecache
import re

from emberline.fusion.plan import Batches, Source
from emberline.fusion.run import Options, loop_source
from emberline.fusion.sinks import Append, Combine, Count, Fold
from emberline.fusion.steps import (
    CrossValues,
    Filter,
    FlatMap,
    FlatMapValues,
    Item,
    KeyBy,
    Map,
    MapPartition,
    MapValues,
)
from emberline.records.batch import batch_of


def read_source(filename):
    return "".join(linecache.getlines(filename)) or None


CALLED = Options(partition=3, inline=False, source_text=read_source)
INLINED = CALLED._replace(inline=True)


def load(text, filename="/app/job.py", **names):
    """Runs `text` as a module. Gives its globals, and options that inline from it."""
    exec(compile(text, filename, "exec"), names)
    return names, INLINED._replace(source_text={filename: text}.get)


def is_inlined(step, options=INLINED, sink=None):
    return not re.search(r"\b_f0\(", loop_source([step] if step else [], sink, options))


def naive_stream(steps, records):
    for step in steps:
        records = _apply(step, records)
    return records


def _apply(step, records):
    match step:
        case Map(f):
            return (f(r) for r in records)
        case Filter(f):
            return (r for r in records if f(r))
        case FlatMap(f):
            return (x for r in records for x in f(r))
        case MapValues(f):
            return ((r[0], f(r[1])) for r in records)
        case FlatMapValues(f):
            return ((r[0], x) for r in records for x in f(r[1]))
        case KeyBy(f):
            return ((f(r), r) for r in records)
        case Item(index):
            return (r[index] for r in records)
        case CrossValues():
            return ((key, (left, right)) for key, lefts, rights in records for left in lefts for right in rights)
        case MapPartition(f):
            return f(CALLED.partition, iter(records))


def naive_drain(steps, records, sink):
    for _ in (_feed(sink, record) for record in naive_stream(steps, records)):
        pass


def _feed(sink, record):
    match sink:
        case Count():
            sink.total += 1
        case Fold(function):
            sink.value = record if sink.empty else function(sink.value, record)
            sink.empty = False
        case Append(records):
            records.append(record)
        case Combine(create, merge, table):
            key, value = record
            table[key] = merge(table[key], value) if key in table else create(value) if create else value


def batched(parts, records=None):
    """A source that gives each of these sequences as a batch, and claims to have so many records."""
    return Batches([batch_of(part) for part in parts], Source("test", records))
