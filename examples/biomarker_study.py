"""Few samples and many genes: which genes matter, and how well do they predict? The data is simulated."""

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest

from pipeline import nested_cv

random = np.random.RandomState(0)
y = np.repeat(["healthy", "tumour"], 40)
X = pd.DataFrame(random.normal(size=(80, 1000)), columns=[f"gene_{number}" for number in range(1000)])
X.iloc[y == "tumour", :5] += 1.3  # Only the first five genes differ between the classes.

# Give it all genes. Each fold chooses 5, 10 or 20 of them from its own training rows.
study = nested_cv(X, y, kernel="linear", select=[5, 10, 20], metric="roc_auc", importance=True, name="genes")
print(study)

# Genes that carry the same signal stand in for each other. So look also at the share of folds that selected each.
genes = study.importance.set_index("feature")[["importance", "selected_share"]]
print(genes.sort_values("selected_share", ascending=False, kind="stable").head(5).round(3))
study.report("biomarker.html")

# Shuffled labels cannot be predicted. But choosing the genes on all rows first makes it seem that they can.
shuffled = random.permutation(y)
inside = nested_cv(X, shuffled, kernel="linear", select=20, metric="roc_auc")
before = nested_cv(SelectKBest(k=20).fit_transform(X, shuffled), shuffled, kernel="linear", metric="roc_auc")
print(f"AUC on shuffled labels, with genes chosen inside the folds: {inside.score.mean:.2f}")
print(f"AUC on shuffled labels, with genes chosen beforehand: {before.score.mean:.2f}")
