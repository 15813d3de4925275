"""Choose where torch computes, and make its results repeatable."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from eso_edge.console import say
from eso_edge.core.settings import Floats


@cache
def prepare_torch() -> Any:
    """Make torch's results repeatable, and give the device to use: a GPU, if there is one that works."""
    # Sums that are split over threads round differently on each number of cores. Whole networks
    # are fitted side by side instead, which is also quicker for networks this small.
    torch.set_num_threads(1)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    try:
        # Torch also reports a GPU that it has no kernels for, and fails only when it is used.
        ones = torch.ones((1, 1, 3, 3), device="cuda", requires_grad=True)
        loss = functional.conv2d(ones, ones).sum()
        loss.backward()
        loss.item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        say(f"eso-edge: the CPU is used, since this torch cannot compute on the GPU: {cause}")
        return torch.device("cpu")
    return torch.device("cuda")


def as_array(tensor: Any) -> Floats:
    return np.array(tensor.detach().cpu().numpy(), np.float32, order="C")
