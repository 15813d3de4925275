"""Read a pickle without importing or running anything that it names."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, ClassVar

# EXT looks names up in a registry that the whole process shares; BYTEARRAY8 allocates before it reads.
_REFUSED_OPCODES = pickle.EXT1 + pickle.EXT2 + pickle.EXT4 + pickle.BYTEARRAY8


# Built on the Python unpickler: the C one sizes its memo by an index in the file, so that
# one damaged byte can take tens of gigabytes.
class _Unpickler(pickle._Unpickler):
    stack: list[Any]
    metastack: list[list[Any]]
    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        opcode: load for opcode, load in pickle._Unpickler.dispatch.items() if opcode not in _REFUSED_OPCODES
    }

    def __init__(self, file: BinaryIO, stand_ins: Mapping[tuple[str, str], object], unknown: object) -> None:
        super().__init__(file)
        self._file, self._stand_ins, self._unknown = file, stand_ins, unknown
        self.read_bytes: Callable[[int], object] = file.read
        self._lent_ids: set[int] = set()

    def find_class(self, module: str, name: str) -> Any:
        stand_in = self._stand_ins.get((module, name), self._unknown)
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks for {f'{module}.{name}'[:100]!r}, which is not allowed")
        self._lent_ids.add(id(stand_in))
        return stand_in

    def load(self) -> Any:
        # Frames only say how far to read ahead. Going straight to the file is twice as fast.
        self.read, self.readline = self._file.read, self._file.readline
        self.stack, self.metastack, self.proto = [], [], 0
        self.append = self.stack.append
        read, dispatch, stop = self.read, self.dispatch, pickle.STOP
        while (opcode := read(1)) != stop:
            dispatch[opcode[0]](self)
        return self.stack.pop()

    def _long_bytes(self) -> None:
        self.append(self.read_bytes(int.from_bytes(self.read(4), "little")))

    def _skip_frame_size(self) -> None:
        self.read(8)

    def _build(self) -> None:
        # BUILD sets attributes. On a stand-in itself, they would outlive this file.
        if id(self.stack[-2]) in self._lent_ids:
            raise pickle.UnpicklingError("it tries to change a class or function, which is not allowed")
        super().load_build()  # type: ignore[misc]

    dispatch[pickle.BUILD[0]] = _build
    dispatch[pickle.BINBYTES[0]] = _long_bytes
    dispatch[pickle.FRAME[0]] = _skip_frame_size


def load_pickle(
    file: BinaryIO,
    stand_ins: Mapping[tuple[str, str], object],
    *,
    unknown: object | None = None,
    persistent_load: Callable[[Any], Any] | None = None,
    read_bytes: Callable[[int], object] | None = None,
) -> Any:
    """Load one pickle, in which each (module, name) means its stand-in, or else `unknown`.

    The file can call the stand-ins with any arguments, so they must be harmless. A name without a
    stand-in, a damaged file and an error in a stand-in all raise `pickle.UnpicklingError`.
    `read_bytes(size)` replaces `file.read` for bytes objects of 256 bytes to 4 GB.
    """
    unpickler = _Unpickler(file, stand_ins, unknown)
    if persistent_load is not None:
        unpickler.persistent_load = persistent_load  # type: ignore[method-assign,assignment]
    if read_bytes is not None:
        unpickler.read_bytes = read_bytes
    try:
        return unpickler.load()
    except pickle.UnpicklingError:
        raise
    except Exception as error:  # Damage surfaces as almost any built-in error.
        raise pickle.UnpicklingError(f"it is damaged or cut short ({type(error).__name__})") from error
