name: local_svm
cell_size: 2000
