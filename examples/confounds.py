"""A good score that comes from recognising the hospital, and one that does not. The patients are simulated."""

import numpy as np
import pandas as pd

from pipeline import nested_cv

random = np.random.RandomState(0)
site = random.randint(3, size=300)
ill = random.rand(300) < 0.15 + 0.35 * site  # The hospitals see different patients,
scans = pd.DataFrame(random.normal(size=(300, 10)) + site[:, None]).add_prefix("region_")  # and their scanners differ.
with_signal = scans.assign(region_0=scans.region_0 + 2 * ill)

for name, table in (("Scanner alone", scans), ("Real signal", with_signal)):
    study = nested_cv(table.assign(site=site), ill, confounds=["site"], metric="roc_auc", repeats=3)
    found = study.confounds
    print(f"{name}: AUC {study.score.mean:.2f}, the site by itself {found.alone.mean:.2f}. Verdict: {found.verdict}.")
