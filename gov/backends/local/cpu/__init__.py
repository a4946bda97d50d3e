"""The tuned CPU path: numba kernels, and the layers that call them."""
