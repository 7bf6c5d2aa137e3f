"""Predict a property from SMILES, also for new scaffolds. This needs RDKit. The property is made up."""

import numpy as np
import pandas as pd

from pipeline import nested_cv

random = np.random.RandomState(0)
rings = ["c1ccccc1", "c1ccncc1", "c1ccsc1", "c1ccoc1", "C1CCCCC1", "C1CCCC1", "C1CCOCC1", "C1CCNCC1", "C1CC1", "C1CCC1"]
rows = [
    (end + "C" * length + ring, of_ring + of_end - 0.4 * length + random.normal(0, 0.1))
    for ring, of_ring in zip(rings, random.normal(size=len(rings)), strict=True)
    for end, of_end in (("O", 1.0), ("N", 0.5), ("Cl", -1.0))
    for length in (1, 3, 5)
]
table = pd.DataFrame(rows, columns=["smiles", "solubility"])

# Each ring has an effect of its own, which a model cannot know until it has seen that ring.
familiar = nested_cv(table[["smiles"]], table.solubility, molecules="smiles", repeats=1)
new = nested_cv(table[["smiles"]], table.solubility, molecules="smiles", scheme="scaffold", repeats=1)
print(f"RMSE on relatives of the training molecules: {familiar.score.mean:.2f}")
print(f"RMSE on new scaffolds: {new.score.mean:.2f}")

molecules = ["OCCc1ccccc1", "c1ccc(CCO)cc1", "[Na+].[Cl-]"]  # Two spellings of one molecule, and table salt.
print(familiar.model.predict_frame(molecules).set_axis(molecules).round(2))
