"""Where fetched files are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    folder = Path(os.environ.get("WIDEBENCH_CACHE") or user_cache_path("widebench")) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder
