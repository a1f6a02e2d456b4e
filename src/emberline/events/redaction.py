"""Keeps secrets out of logs and pages."""

from __future__ import annotations

import re
from collections.abc import Mapping

from emberline.config.event_log import REDACTION_REGEX
from emberline.config.ui import UI_TOKEN

HIDDEN = "*********(redacted)"

_URL_PASSWORD = re.compile(r"(?<=://)([^\s/:@]*:)[^\s]{1,256}?(?=@[^\s/@]*(?:[/\s]|$))")
_URL_PARAMETER = re.compile(
    r"(?i)([?&;][\w.-]{0,40}(?:secret|password|pwd|token|key|sig|signature|credential)=)[^\s&;]+"
)
# Stores' credentials whose keys Spark's default pattern misses. HADOOP_CONF_DIR can bring them in unasked.
_STORE_SECRET = r"\.(?:account\.key|sas|encryption\.key|private\.key|client-provided-[\w-]*key)(?:\.|$)"


def redact_urls(text: str) -> str:
    """Hide the password in `scheme://user:password@host`, and query parameters such as `?token=...`."""
    if "://" not in text:
        return text
    return _URL_PARAMETER.sub(rf"\1{HIDDEN}", _URL_PASSWORD.sub(_hide_password, text))


def _hide_password(match: re.Match[str]) -> str:
    port, slash, _ = match[0][len(match[1]) :].partition("/")
    return match[0] if slash and port.isdecimal() else match[1] + HIDDEN  # host:8020/a@b holds no password


def redact_settings(settings: Mapping[str, str], regex: str = REDACTION_REGEX.default) -> dict[str, str]:
    """Hide each value that matches `regex` or whose key does, and the UI's token whatever `regex` is."""
    matches, token = re.compile(regex).search, settings.get(UI_TOKEN.key) or HIDDEN

    def secret(text: str) -> bool:
        return bool(matches(text)) or (token != HIDDEN and token in text)

    return {
        key: HIDDEN if secret(key) or secret(value) or re.search(_STORE_SECRET, key) else redact_urls(value)
        for key, value in settings.items()
    }


def redact_properties(properties: Mapping[str, str], regex: str = REDACTION_REGEX.default) -> dict[str, str]:
    """Hide a job's properties by key alone, so that a job described as "tokenize" keeps its description."""
    secret = re.compile(regex).search
    return {
        key: HIDDEN if secret(key) or key == UI_TOKEN.key else redact_urls(value) for key, value in properties.items()
    }
