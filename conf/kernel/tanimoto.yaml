name: tanimoto
