"""Which hosts hold the bytes of each partition's splits."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from emberline.config.setting import Settings
from emberline.errors import EmberlineError
from emberline.filesystems import Block, BlockHost, Entry, FileSystem, filesystem_of, is_local
from emberline.filesystems.parallel import in_parallel
from emberline.filesystems.paths import parts
from emberline.formats.splits import Partitions, Split


class Locations(NamedTuple):
    hosts: Sequence[tuple[str, ...]] = ()
    """Of each partition, best first. Empty if nothing is known of any."""
    labels: Sequence[str] = ()
    """Of each partition, what it reads."""
    holders: tuple[BlockHost, ...] = ()
    problem: str = ""
    """Why some are not known, although their file system has blocks."""


def locate_splits(partitions: Partitions, settings: Settings) -> Locations:
    """Never fails: without locations a job is slower, but right."""
    by_root: dict[tuple[str, str], dict[str, Entry]] = {}
    for split in (split for splits in partitions for split in splits if split.size and not is_local(split.path)):
        by_root.setdefault(parts(split.path)[:2], {})[split.path] = Entry(split.path, split.size, False)
    blocks: dict[str, Sequence[Block]] = {}
    problem = ""
    for (scheme, authority), files in by_root.items():
        try:
            blocks |= _blocks_of(filesystem_of(next(iter(files)), settings), list(files.values()))
        except (OSError, ImportError, EmberlineError) as error:
            cause = str(getattr(error, "strerror", None) or error).removesuffix(".")
            problem = f"the places of blocks on {scheme}://{authority.rpartition('@')[2]} could not be had: {cause}"
            _warn(problem)
    if not any(blocks.values()):
        return Locations(problem=problem)
    holders = {host.name: host for each in blocks.values() for block in each for host in block.hosts}
    hosts = [_best_hosts(splits, blocks) for splits in partitions]
    return Locations(hosts, tuple(map(_label, partitions)), tuple(holders.values()), problem)


def _blocks_of(fs: FileSystem, files: list[Entry]) -> dict[str, Sequence[Block]]:
    if not fs.has_blocks:
        return {}

    def blocks(file: Entry) -> Sequence[Block]:
        try:
            return fs.blocks(file)
        except FileNotFoundError:  # its task will say so
            return ()

    # The first goes alone, to find the server that answers.
    found = [blocks(files[0]), *in_parallel(blocks, files[1:])]
    return {file.path: each for file, each in zip(files, found, strict=True)}


def _best_hosts(splits: Sequence[Split], blocks: dict[str, Sequence[Block]]) -> tuple[str, ...]:
    """Those that hold most of the bytes, and as many as a block has copies."""
    held: Counter[str] = Counter()
    copies = 0
    for split in splits:
        own = blocks.get(split.path, ())
        for index in range(bisect_right(own, split.start, key=lambda block: block.end), len(own)):
            if (block := own[index]).start >= split.end:
                break
            copies = max(copies, len(block.hosts))
            for host in block.hosts:
                held[host.name] += min(block.end, split.end) - max(block.start, split.start)
    return tuple(name for name, _ in held.most_common(copies))


def _label(splits: Sequence[Split]) -> str:
    first = splits[0]
    if len(splits) > 1:
        return f"{first.path} and {len(splits) - 1} more"
    return f"{first.path}:{first.start}+{first.end - first.start}"


def _warn(problem: str) -> None:
    import logging

    logging.getLogger("emberline.formats").warning(
        "Tasks will run without regard to where their input is, because %s. Check that WebHDFS is on, and that "
        "spark.hadoop.dfs.namenode.http-address names its port.",
        problem,
    )
