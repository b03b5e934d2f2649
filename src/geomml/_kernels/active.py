"""The kernels in use."""

from typing import TYPE_CHECKING

from geomml._kernels import NUMPY, chosen_path

if TYPE_CHECKING:
    from geomml._kernels.compiled import CompiledKernels
    from geomml._kernels.twin import NumpyKernels


def kernels_of(path: str) -> "NumpyKernels | CompiledKernels":
    if path == NUMPY:
        from geomml._kernels.twin import NumpyKernels

        return NumpyKernels()
    from geomml._kernels.compiled import CompiledKernels

    return CompiledKernels(path)


kernels = kernels_of(chosen_path())
