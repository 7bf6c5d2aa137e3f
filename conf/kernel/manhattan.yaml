name: manhattan
scale: [0.25, 0.5, 1, 2, 4, 8]
