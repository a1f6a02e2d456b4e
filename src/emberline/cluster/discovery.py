"""Finds the addresses of named resources on this machine, by the discovery scripts in the settings."""

from __future__ import annotations

from collections.abc import Collection

from emberline.config import resources
from emberline.config.resources import Addresses, amounts, key_for
from emberline.config.setting import Settings
from emberline.errors import SettingError

_TIMEOUT_S = 60


def driver_resources(settings: Settings) -> Addresses:
    """All that are found, as in Spark."""
    return {
        name: _discover(settings, name, [key_for(resources.DRIVER_SCRIPT, name)], least)
        for name, least in amounts(settings, resources.DRIVER_AMOUNT).items()
    }


def host_resources(settings: Settings, cores: int, known: Collection[str] = ()) -> Addresses:
    """What a host with this many cores takes, of all but the resources that are `known` by other means."""
    wanted = amounts(settings, resources.HOST_AMOUNT)
    starts, end = ("spark.executor.resource.", "spark.worker.resource."), ".discoveryScript"
    scripted = {
        key.split(".", 3)[3].removesuffix(end) for key in settings.raw if key.startswith(starts) and key.endswith(end)
    }
    found = {}
    for name in sorted((wanted.keys() | scripted) - set(known)):
        addresses = _discover(settings, name, [start + name + end for start in starts], wanted.get(name, 0))
        found[name] = addresses[: resources.host_share(settings, name, cores)]
    return found


def _discover(settings: Settings, name: str, keys: list[str], least: int) -> tuple[str, ...]:
    import os
    import subprocess

    import msgspec

    key = next((key for key in keys if settings.raw.get(key, "").strip()), None)
    if key is None:
        raise SettingError(f"The resource {name} is asked for, but {keys[0]} names no script that finds it.")
    script = os.path.abspath(settings.raw[key].strip())
    command = ["/bin/sh", "-c", 'exec "$0"', script]  # like Java, a shell also runs a script that has no `#!` line
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S, check=False)
    except subprocess.TimeoutExpired:
        raise SettingError(f"{script}, of {key}, did not end within {_TIMEOUT_S} s.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        hint = ". It must be an executable file on each host, with lines that end in LF." * (
            done.returncode in (126, 127)
        )
        raise SettingError(f"{script}, of {key}, exited with code {done.returncode}: {said}{hint}")
    shape = msgspec.defstruct("Resource", [("name", str), ("addresses", tuple[str, ...])])
    try:
        printed = msgspec.structs.asdict(msgspec.json.decode(done.stdout, type=shape))
    except msgspec.DecodeError as error:
        raise SettingError(
            f'{script}, of {key}, must print only JSON such as {{"name": "{name}", "addresses": ["0", "1"]}}: {error}.'
        ) from None
    if printed["name"] != name:
        raise SettingError(f"{script}, of {key}, describes the resource {printed['name']}, not {name}.")
    addresses = tuple(dict.fromkeys(printed["addresses"]))
    if len(addresses) < least:
        raise SettingError(f"{script}, of {key}, finds {len(addresses)} {name}, and {least} are asked for.")
    return addresses
