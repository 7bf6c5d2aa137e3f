"""The arithmetic behind the kernels. Nothing here knows a kernel's parameters or grids."""
