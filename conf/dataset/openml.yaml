name: openml
