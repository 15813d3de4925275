"""Read data folders one by one, and note those that fail."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from eso_edge.errors import EsoEdgeError
from eso_edge.store.reader import FolderReader, read_folder
from eso_edge.store.records import Selection

Item = TypeVar("Item")


@dataclass
class MergeReport:
    """What was found beside the rows. It is complete once they have all been read."""

    raises_faults: bool = False
    """Whether a folder that cannot be read ends the reading of all."""
    faults: dict[Path, str] = field(default_factory=dict)
    """The folders that could not be read whole, each with its message."""
    salvage_faults: dict[Path, str] = field(default_factory=dict)
    """The same for databases that were set aside, which are known to be damaged."""
    has_read_something: bool = False
    """Whether there was a row, or a sound database that had none to give."""
    labels: set[str] = field(default_factory=set)
    first_spans_by_recorder: dict[str, set[str]] = field(default_factory=dict)

    def shared_recorder_names(self) -> list[str]:
        """Names that several recorders have, as when each kept the host name raspberrypi."""
        # Copies of one folder begin with the same span.
        return [name for name, span_ids in self.first_spans_by_recorder.items() if len(span_ids) > 1]

    @contextmanager
    def noting_faults(self, folder: Path) -> Iterator[None]:
        try:
            yield
        except (EsoEdgeError, OSError) as error:
            if self.raises_faults:
                raise
            self.faults[folder] = str(error)

    def rows_of(self, folder: Path, read: Callable[[FolderReader], Iterator[Item]]) -> Iterator[Item]:
        """What `read` gives for this folder, up to any fault. The folder is open only meanwhile."""
        with self.noting_faults(folder), read_folder(folder) as reader:
            self.salvage_faults.update(reader.salvage_faults)
            reader.prepare_for_one_pass()
            rows = read(reader)
            for first_row in rows:
                self.has_read_something = True
                yield first_row
                yield from rows
            self._note_folder(reader)

    def _note_folder(self, reader: FolderReader) -> None:
        if reader.has_database:
            self.has_read_something = True
        self.labels.update(reader.labels())
        first = next(reader.effort(Selection()), None)
        last = reader.last_span()
        if first and last:
            self.first_spans_by_recorder.setdefault(last.recorder, set()).add(first.id)
