"""Host identity: a name, its full name and its addresses all mean one host.

Nothing is looked up here. Each agent says what its host is called when its executors register.
"""

from __future__ import annotations

from collections.abc import Sequence

from emberline.scheduler.context import log


class HostNames:
    def __init__(self) -> None:
        self._hosts: dict[str, None] = {}
        self._aliases: dict[str, str | None] = {}  # None: the spelling fits several hosts, so it names none
        self._loopback: dict[str, str] = {}  # hosts with no other kind of address, not yet warned of
        self._any_routable = False
        self._addresses: dict[str, str] = {}  # by the names that a file system has for its hosts

    def add(self, host: str, aliases: Sequence[str]) -> None:
        if host in self._hosts:
            return
        self._hosts[host] = None
        spellings = [_normal(name) for name in (host, *aliases)]
        for alias in spellings + [_short(name) for name in spellings]:
            self._aliases[alias] = host if self._aliases.get(alias, host) == host else None
        self._check_addresses(host, [name for name in spellings if _is_address(name)])

    def learn(self, name: str, address: str) -> None:
        """A file system says that its host of this name has this address."""
        if not _is_loopback(address):
            self._addresses[name] = address

    def resolve(self, name: str) -> str | None:
        """The name that the host's executors registered under, or None if no host has gone by this one."""
        host = self._by_name(name)
        return self._by_name(self._addresses[name]) if host is None and name in self._addresses else host

    def _by_name(self, name: str) -> str | None:
        if name in self._hosts:
            return name
        name = _normal(name)
        if name in self._aliases:
            return self._aliases[name]
        host = self._aliases.get(_short(name))
        # node1.east and node1.west differ; only a host known by its bare name matches any domain.
        return host if host is not None and _normal(host) == _short(name) else None

    def _check_addresses(self, host: str, addresses: Sequence[str]) -> None:
        if addresses and all(map(_is_loopback, addresses)):
            self._loopback[host] = addresses[0]
        elif addresses:
            self._any_routable = True
        while self._any_routable and self._loopback:
            name, address = self._loopback.popitem()
            log.warning(
                "Host %r resolves to the loopback address %s, so data located by its real address will not count as "
                "local to it. Map the name to that address in its /etc/hosts.",
                name,
                address,
            )


def _normal(name: str) -> str:
    return name.lower().rstrip(".")


def _is_loopback(address: str) -> bool:
    return address.startswith("127.") or address == "::1"


def _is_address(name: str) -> bool:
    return ":" in name or name.replace(".", "").isdecimal()


def _short(name: str) -> str:
    return name if _is_address(name) else name.partition(".")[0]
