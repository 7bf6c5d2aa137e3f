"""Kernel families by name, each with its default grid."""

from pipeline.errors import UserError, check_choice
from pipeline.kernels.base import Kernel
from pipeline.kernels.vector import RBF, Linear, Polynomial, RationalQuadratic

DEFAULT_SCALES = (0.125, 0.25, 0.5, 1, 2, 4)

FAMILIES: dict[str, Kernel] = {
    kernel.name: kernel
    for kernel in (
        RBF(scale=DEFAULT_SCALES),
        Linear(),
        Polynomial(degree=(2, 3, 4), offset=(0, 1)),
        RationalQuadratic(scale=DEFAULT_SCALES),
    )
}


def as_kernel(kernel: object) -> Kernel:
    """A kernel as it is, and a family's name as that family with its default grid."""
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str):
        raise UserError(f"kernel must be a name such as 'rbf' or an object such as RBF(), not {kernel!r}.")
    check_choice("kernel", kernel, FAMILIES)
    return FAMILIES[kernel]
