name: polynomial
degree: [2, 3, 4]
offset: [0, 1]
