"""Reads files through a format's reader, with no context and no executors."""

from functools import partial

from emberline.config.setting import Settings
from emberline.events.values import TaskMetrics
from emberline.formats.input import read_splits
from emberline.formats.lines import Lines
from emberline.formats.splits import Split
from emberline.formats.text import read_lines


def text(encoding=None, delimiter=None):
    return partial(read_lines, Lines(delimiter), encoding)


def by_split(reader, path, data=None, cuts=(), settings=None, metrics=None):
    """The records of each split that `cuts` make of the file, after writing `data` to it."""
    if data is not None:
        path.write_bytes(data)
    size = path.stat().st_size
    splits = [Split(str(path), start, end, size) for start, end in zip([0, *cuts], [*cuts, size], strict=True)]
    chunks = (read_splits(reader, [split], Settings(settings), metrics or TaskMetrics()) for split in splits)
    return [[record for chunk in split for record in chunk] for split in chunks]


def read(*args, **options):
    return [record for split in by_split(*args, **options) for record in split]


def write_tree(root, names):
    """Files that each hold their own name."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name + "\n")
