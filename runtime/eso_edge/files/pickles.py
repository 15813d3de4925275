"""Read a pickle without importing or running anything that it names.

Two things make that safe. Every class or function that the file names is replaced by a harmless
stand-in. And its opcodes are checked before the unpickler sees them, because the unpickler believes
the sizes in a file: one damaged byte could make it take tens of gigabytes.

Numpy's own classes get stand-ins too, since a pickled dtype can declare raw bytes to be object pointers.
"""

import io
import pickle
import pickletools
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

StandIns = Mapping[tuple[str, str], object]
"""For a module and a name in it, the function or constant that takes its place."""

# EXT looks names up in a registry of the whole process. NEXT_BUFFER is kept for `_checked_copy`.
_REFUSED_OPCODES = {"EXT1", "EXT2", "EXT4", "NEXT_BUFFER"}
_MEMO_OPCODES = {"PUT", "BINPUT", "LONG_BINPUT"}
_LONG_BYTES_OPCODES = {"BINBYTES", "BINBYTES8"}
_SPECIAL_OPCODES = _REFUSED_OPCODES | _MEMO_OPCODES | _LONG_BYTES_OPCODES | {"FRAME"}

# A byte order, a kind (float, integer, unsigned, boolean, text, bytes or object) and a size.
_PLAIN_TYPE_CODE = re.compile(r"[<>|=][fiubUSO]\d{1,6}")


class InertObject:
    """Stands for any class or function that has no stand-in. It keeps its state and does nothing."""

    state: Any = None

    def __init__(self, *_arguments: object, **_keywords: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, _key: object, _value: object) -> None:
        pass

    def append(self, _item: object) -> None:
        pass


def load_pickle(
    content: bytes,
    stand_ins: StandIns,
    *,
    allow_unknown_names: bool = False,
    persistent_load: Callable[[Any], Any] | None = None,
) -> Any:
    """Load the pickle at the start of `content`. Any fault raises `pickle.UnpicklingError`.

    The file can call the stand-ins with any arguments, so they must be harmless. A name without a
    stand-in is refused, or with `allow_unknown_names` becomes `InertObject`. Bytes objects from 256
    bytes up are not copied: they come as memoryviews of `content`.

    >>> from fractions import Fraction
    >>> load_pickle(pickle.dumps(Fraction(1, 4)), {("fractions", "Fraction"): lambda *_: "harmless"})
    'harmless'
    """
    try:
        opcodes, buffers = _checked_copy(content)
        unpickler = _StandInUnpickler(opcodes, buffers, stand_ins, allow_unknown_names, persistent_load)
        return unpickler.load()
    except pickle.UnpicklingError:
        raise
    except Exception as error:  # Damage surfaces as almost any built-in error.
        raise pickle.UnpicklingError(f"it is damaged or cut short ({type(error).__name__})") from error


def _checked_copy(content: bytes) -> tuple[bytes, list[memoryview]]:
    """Check every opcode, and give the pickle again with its long bytes as out-of-band buffers.

    The unpickler would allocate each of those by itself, and the memory of thousands of small
    allocations does not go back to the system. Frames are left out: they only say how far to read
    ahead, and a damaged one would make the unpickler read other opcodes than were checked here.
    """
    view = memoryview(content)
    stream = io.BytesIO(content)
    checked = bytearray()
    buffers = []
    copied_up_to = 0
    opcodes: Any = pickletools.genops(stream)  # It fails where a length reaches past the end.
    for opcodes_before, (opcode, argument, start) in enumerate(opcodes):
        if opcode.name not in _SPECIAL_OPCODES:
            continue
        if opcode.name in _REFUSED_OPCODES:
            raise pickle.UnpicklingError(f"it uses the opcode {opcode.name}, which is not allowed")
        if opcode.name in _MEMO_OPCODES:
            # The unpickler makes its memo as long as the highest index.
            if argument > opcodes_before:
                raise pickle.UnpicklingError("it is damaged (a memo index is too high)")
            continue
        end = stream.tell()
        checked += view[copied_up_to:start]
        copied_up_to = end
        if opcode.name in _LONG_BYTES_OPCODES:
            checked += pickle.NEXT_BUFFER
            buffers.append(view[end - len(argument) : end])
    checked += view[copied_up_to : stream.tell()]
    return bytes(checked), buffers


class _SealedFunction:
    """A stand-in that a pickle can call but not change. A change would outlive the file."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __call__(self, *arguments: object) -> object:
        return self._function(*arguments)

    def __setstate__(self, _state: object) -> None:
        raise pickle.UnpicklingError("it tries to change a class or function, which is not allowed")


class _StandInUnpickler(pickle.Unpickler):
    """An unpickler that looks names up among the stand-ins, and never imports."""

    def __init__(
        self,
        opcodes: bytes,
        buffers: list[memoryview],
        stand_ins: StandIns,
        allow_unknown_names: bool,
        persistent_load: Callable[[Any], Any] | None,
    ) -> None:
        self._stand_ins = stand_ins
        self._allow_unknown_names = allow_unknown_names
        self._load_persistent = persistent_load
        super().__init__(io.BytesIO(opcodes), buffers=buffers)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in self._stand_ins:
            stand_in = self._stand_ins[module, name]
            return _SealedFunction(stand_in) if callable(stand_in) else stand_in
        if self._allow_unknown_names:
            return InertObject
        full_name = f"{module}.{name}"
        raise pickle.UnpicklingError(f"it asks for {full_name[:100]!r}, which is not allowed")

    def persistent_load(self, persistent_id: Any) -> Any:
        if self._load_persistent is None:
            raise pickle.UnpicklingError("it refers to data outside itself")
        return self._load_persistent(persistent_id)


class _PickledDtype:
    """Stands in for numpy's dtype. Only its type code and its byte order are believed."""

    def __init__(self, type_code: str, *_options: object) -> None:
        self._type_code = type_code
        self._byte_order = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._byte_order = state[1]

    def to_numpy(self) -> np.dtype[Any]:
        return _plain_dtype(self._byte_order + self._type_code)


class PickledArray:
    """Stands in for numpy's ndarray. Nothing is made of its state until `contents` is called."""

    def __init__(self, *_arguments: object) -> None:
        self._state: Any = None

    def __setstate__(self, state: object) -> None:
        self._state = state

    def contents(self) -> Any:
        """An array that views the pickled bytes, or for an array of objects a flat list of them."""
        _version, shape, pickled_dtype, is_fortran_order, data = self._state
        dtype = pickled_dtype.to_numpy()
        if dtype.hasobject:
            return data
        return np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran_order else "C")


@lru_cache(maxsize=256)
def _plain_dtype(code: str) -> np.dtype[Any]:
    if not _PLAIN_TYPE_CODE.fullmatch(code):
        raise pickle.UnpicklingError("it holds an array that is neither numbers nor text")
    if code[1] == "O":
        return np.dtype(object)
    return np.dtype(code)


def _scalar(pickled_dtype: _PickledDtype, data: bytes) -> object:
    """A numpy scalar as the Python number or text of the same value."""
    if not data:
        return ""
    return np.frombuffer(data, pickled_dtype.to_numpy()).item()


def _bytes_from_text(text: str, _codec: object) -> bytes:
    """Pickle's protocol 2 has no opcode for bytes, and writes them as Latin-1 text."""
    return text.encode("latin-1")


NUMPY_STAND_INS: StandIns = {
    ("numpy", "ndarray"): PickledArray,
    ("numpy", "dtype"): _PickledDtype,
    ("_codecs", "encode"): _bytes_from_text,
    # Numpy 1
    ("numpy.core.multiarray", "_reconstruct"): PickledArray,
    ("numpy.core.multiarray", "scalar"): _scalar,
    # Numpy 2
    ("numpy._core.multiarray", "_reconstruct"): PickledArray,
    ("numpy._core.multiarray", "scalar"): _scalar,
}
