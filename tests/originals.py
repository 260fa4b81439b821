"""A local server that stands in for GitHub, with the published files of the suite `open`.

Tests use the fixture `originals`. By hand, `python tests/originals.py` prints the variable to set, and serves.
"""

import threading

from hosts import Host
from support import shared

from widebench.datasets.registry.entries import registry
from widebench.datasets.sources.files import GITHUB, GitHub


def serve_originals():
    """Return a running server, which has each file only under the commit that its entry pins."""
    folder, host = shared("suite/originals"), Host()
    host.mirrors = f"{GITHUB}/={host.address}/{GITHUB.removeprefix('https://')}/"
    for source in (entry.source for versions in registry().versions.values() for entry in versions.values()):
        for path in [source.path, *source.labels] if isinstance(source, GitHub) else []:
            file = folder / source.repository / path
            host.routes[f"{GITHUB}/{source.repository}/{source.commit}/{path}"] = lambda _, file=file: file.read_bytes()
    return host


if __name__ == "__main__":
    print(f"export WIDEBENCH_MIRRORS={serve_originals().mirrors} no_proxy=127.0.0.1", flush=True)
    threading.Event().wait()
