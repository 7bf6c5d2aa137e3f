"""Develop a screening test at two hospitals, and validate it at a third. The patients are simulated."""

import numpy as np
import pandas as pd

from pipeline import nested_cv, read_data

random = np.random.RandomState(0)
table = pd.DataFrame(
    {
        "hospital": np.repeat(["North", "South", "West"], 300),
        "age": random.normal(60, 10, 900).round(),
        "troponin": random.normal(10, 3, 900).round(1),
        "pressure": random.normal(135, 15, 900).round(),
    }
)
risk = (table.age - 60) / 10 + (table.troponin - 10) / 2 - 1.5
table["diagnosis"] = np.where(risk + random.logistic(size=900) > 0, "disease", "healthy")
table.to_csv("hospitals.csv", index=False)

# West takes no part in the study. The threshold is set so that 90% of new cases should be found.
data = read_data("hospitals.csv", target="diagnosis", positive="disease", test_where="hospital=West")
study = nested_cv(data, metric="roc_auc", sensitivity=0.9)
print(study)

test = study.test
print(f"Sensitivity at West: {test.rates.sensitivity.mean:.2f}")
print(f"Specificity at West: {test.rates.specificity.mean:.2f}")
print("The validation failed." if test.failed else "The validation did not fail.")
study.report("validation.html")
