"""Halide, which compiles the two inner loops of a large job for this processor."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from numpy.typing import NDArray

Definition = Callable[[Any], tuple[Any, Sequence[Any]]]
"""From the halide module to a result and its inputs. Halide's axes are numpy's in reverse."""

# Compiling takes 0.6 s, and more for each thread. This much work a thread pays that back.
_COMPILE_FROM_MULTIPLICATIONS = 1.5e11


def worth_compiling(multiplications_a_thread: float) -> bool:
    return multiplications_a_thread >= _COMPILE_FROM_MULTIPLICATIONS and has_jit()


@cache
def has_jit() -> bool:
    try:
        import halide
    except ModuleNotFoundError:  # It has no wheels for ARM Linux, or for the newest Pythons.
        return False
    return bool(halide.get_host_target().has_feature(halide.TargetFeature.AVX2))


class Kernel:
    """A definition that is compiled at first use. The caller answers for the arrays' shapes."""

    def __init__(self, define: Definition) -> None:
        self._define = define
        # Only `realize` lets other threads run, and its inputs are set beforehand. So each has a copy.
        self._idle: list[tuple[Any, Sequence[Any], Any]] = []

    def __call__(self, *arrays: NDArray[Any], out: NDArray[Any]) -> None:
        import halide

        try:
            pipeline, inputs, target = self._idle.pop()
        except IndexError:
            result, inputs = self._define(halide)
            pipeline, target = halide.Pipeline(result), halide.get_host_target()
            # Checks of the shapes would take longer to compile than the loops.
            features = halide.TargetFeature
            target.set_features([features.NoAsserts, features.NoBoundsQuery, features.LargeBuffers])
            pipeline.compile_jit(target)
        buffers = [halide.Buffer(array) for array in arrays]
        for parameter, buffer in zip(inputs, buffers, strict=True):
            parameter.set(buffer)
        pipeline.realize(halide.Buffer(out), target)
        self._idle.append((pipeline, inputs, target))
