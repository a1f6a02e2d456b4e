"""Follows a UI's links."""

import html
import re
from collections import Counter
from urllib.parse import urljoin


def crawl(client, start, each_kind=2):
    """The text of the pages reached from `start`, a few of each kind. A link that leads nowhere fails the test."""
    pages, waiting, kinds = {}, [start], Counter()
    while waiting:
        path = waiting.pop()
        kind = re.sub(r"\d+", "", path)
        if path in pages or kinds[kind] >= (1 if "?" in path else each_kind):
            continue
        kinds[kind] += 1
        response = client.get(path)
        assert response.status_code == 200, f"{path}: {response.status_code}"
        pages[path] = response.text
        if "?" not in path:
            links = [html.unescape(link) for link in re.findall(r'<a [^>]*href="([^"#]+)', response.text)]
            waiting += [urljoin(path, link) for link in reversed(links) if link != "/"]
    return pages
