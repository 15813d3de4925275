"""Compare the names of sites, recorders, folders and labels as people mean them."""

from functools import lru_cache

from eso_edge.names import folded

# Every source is compared with every row of the sites table.
_REMEMBERED_NAMES = 4096


@lru_cache(_REMEMBERED_NAMES)
def folder_parts(path: str) -> tuple[str, ...]:
    """The comparable names in a path, whichever way its slashes lean."""
    parts = folded(path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", "."))
