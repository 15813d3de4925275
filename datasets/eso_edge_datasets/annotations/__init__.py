"""Read annotation files: Sonic Visualiser layers, tables with a header, Audacity labels and JSON Lines."""

from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.reading import SUFFIXES, read_annotations

__all__ = ["SUFFIXES", "Box", "read_annotations"]
