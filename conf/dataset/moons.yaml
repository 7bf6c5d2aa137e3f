name: moons
