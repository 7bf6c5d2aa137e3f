name: smo
