"""Two clinical values beside 200 genes of noise: what does each block add? The patients are simulated."""

import numpy as np
import pandas as pd

from pipeline import nested_cv

random = np.random.RandomState(0)
table = pd.DataFrame(random.normal(size=(150, 200))).add_prefix("g_")
table = table.assign(age=random.normal(60, 10, 150), pressure=random.normal(135, 15, 150))
ill = (table.age - 60) / 10 + (table.pressure - 135) / 15 + random.normal(0, 0.5, 150) > 0

# With one kernel on all columns, the genes drown the two values that matter.
together = nested_cv(table, ill, repeats=2)
print(f"Accuracy with one kernel: {together.score.mean:.2f}")

study = nested_cv(table, ill, blocks={"clinical": ["age", "pressure"], "genes": ["g_*"]}, score_blocks=True, repeats=2)
print(f"Accuracy with a kernel for each block: {study.score.mean:.2f}")
print(study.blocks[["block", "weight", "alone", "added", "verdict"]].round(2))
