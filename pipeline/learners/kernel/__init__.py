"""What all kernel machines share: the grid, the matrices of a fold, memory, and the fitted expansion."""
