name: rational_quadratic
scale: [0.125, 0.25, 0.5, 1, 2, 4]
