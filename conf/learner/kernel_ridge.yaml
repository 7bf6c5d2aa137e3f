name: kernel_ridge
