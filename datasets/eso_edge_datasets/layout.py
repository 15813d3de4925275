"""Find where a dataset's folder keeps its audio, annotations and lists. No file is opened here."""

from dataclasses import dataclass
from pathlib import Path

from eso_edge.audio.search import find_audio
from eso_edge.errors import EsoEdgeError


@dataclass(frozen=True, kw_only=True)
class Layout:
    """ESO's `Audio`, `Annotations` and `DataFiles`, or one folder that holds audio and annotations alike."""

    folder: Path
    audio_folder: Path
    annotation_folder: Path
    audio_files: list[Path]
    list_files: list[Path]
    """ESO's lists of recordings, such as `DataFiles/test.txt`."""

    def name_of(self, audio: Path) -> str:
        """The recording's path within the dataset."""
        return audio.relative_to(self.audio_folder).as_posix()

    def folders_of(self, audio: Path) -> tuple[str, ...]:
        """The names of the folders between the dataset and the recording, outermost first."""
        return audio.relative_to(self.audio_folder).parts[:-1]


def find_layout(folder: Path) -> Layout:
    """A folder has ESO's layout if it holds `DataFiles`, in any letter case."""
    if not folder.exists():
        raise EsoEdgeError(f"{folder}: no such folder")
    if not folder.is_dir():
        raise EsoEdgeError(f"{folder}: is not a folder")

    subfolders = _subfolders(folder)
    audio_folder = folder
    annotation_folder = folder
    list_files = []
    if "datafiles" in subfolders:
        audio_folder = subfolders.get("audio", folder)
        annotation_folder = subfolders.get("annotations", folder)
        list_files = sorted(subfolders["datafiles"].glob("[!.]*.[tT][xX][tT]"))

    audio_files = find_audio([audio_folder])
    if not audio_files:
        raise EsoEdgeError(f"{audio_folder}: holds no recordings")
    _refuse_inner_datasets(folder, audio_files)
    return Layout(
        folder=folder,
        audio_folder=audio_folder,
        annotation_folder=annotation_folder,
        audio_files=audio_files,
        list_files=list_files,
    )


def _subfolders(folder: Path) -> dict[str, Path]:
    return {path.name.casefold(): path for path in folder.iterdir() if path.is_dir()}


def _refuse_inner_datasets(folder: Path, audio_files: list[Path]) -> None:
    """Read from above, an ESO dataset would have its lists ignored, and its test data trained on."""
    audio_folders = {audio.parent for audio in audio_files}
    ancestors = {
        ancestor for audio_folder in audio_folders for ancestor in (audio_folder, *audio_folder.parents)
    }
    for ancestor in sorted(ancestors):
        is_inner_audio_folder = ancestor.name.casefold() == "audio" and folder in ancestor.parent.parents
        if is_inner_audio_folder and "datafiles" in _subfolders(ancestor.parent):
            raise EsoEdgeError(
                f"{folder}: holds {ancestor.parent}, a dataset with lists of its own; name that folder itself"
            )
