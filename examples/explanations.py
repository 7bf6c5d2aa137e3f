"""How sure is a prediction, and which columns moved it? This needs shap. The patients are simulated."""

import numpy as np
import pandas as pd

from pipeline import nested_cv

random = np.random.RandomState(0)
table = pd.DataFrame(random.normal([60, 80, 170], [10, 12, 9], size=(200, 3)), columns=["age", "weight", "height"])
pressure = 130 + 0.8 * (table.age - 60) + 0.5 * (table.weight - 80) + random.normal(0, 3, 200)
model = nested_cv(table, pressure, kernel="linear", repeats=1).model

new = pd.DataFrame({"age": [75, 60], "weight": [80, 60], "height": [170, 180]})
print(model.predict_frame(new).round(1))

# In each row, `base` and the columns' contributions add up to `output`, which is the prediction.
contributions = model.explain(new)
print(contributions.round(1))
contributions.to_csv("contributions.csv", index=False)
