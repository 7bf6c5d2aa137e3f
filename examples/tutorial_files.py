"""Writes the tutorial's four files into the working directory. The patients are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.RandomState(3)


def visits(first_patient: int, patients: int, each: int) -> pd.DataFrame:
    """Risk rises with CRP, and with potassium or sodium that is either too low or too high."""
    age, crp, potassium, sodium, weight = np.repeat(random.normal(size=(5, patients)), each, axis=1)
    risk = 1.3 * potassium**2 + 0.9 * sodium**2 + 1.1 * crp - 2.4 + np.repeat(random.normal(0, 0.7, patients), each)
    rows = patients * each

    def measured(level: np.ndarray) -> np.ndarray:
        return level + random.normal(0, 0.15, rows)

    table = pd.DataFrame(
        {
            "patient_id": np.repeat([f"P{first_patient + number:03}" for number in range(patients)], each),
            "visit": pd.Timestamp("2024-01-08") + pd.to_timedelta(random.randint(0, 600, rows), unit="D"),
            "age": np.round(62 + 9 * age).astype(int),
            "sex": np.repeat(random.choice(["female", "male"], patients), each),
            "weight": [f"{value:.0f} kg" for value in 78 + 11 * measured(weight)],
            "crp": np.round(np.exp(1.5 + 0.4 * measured(crp)), 1),
            "potassium": np.round(4.3 + 0.5 * measured(potassium), 1),
            "sodium": np.round(140 + 3.5 * measured(sodium)).astype(int),
            "days_in_ward": np.where(risk > 0, random.randint(2, 12, rows), 0),  # Known only after the outcome.
            "outcome": np.where(risk > 0, "admitted", "home"),
        }
    )
    table.loc[random.rand(rows) < 0.05, "crp"] = np.nan
    return table


def save(table: pd.DataFrame, name: str, title: str) -> None:
    """As a spreadsheet in much of Europe saves it."""
    text = table.to_csv(sep=";", decimal=",", na_rep="n/a", index=False, lineterminator="\n")
    Path(name).write_text(f"{title}\n{text}", encoding="utf-8")
    print(f"Wrote {len(table)} rows to {name}")


clinic = visits(1, 150, 2)
save(clinic.drop(columns="days_in_ward"), "clinic.csv", "Outpatient clinic export")
save(clinic, "clinic_with_stays.csv", "Outpatient clinic export")
others = visits(151, 400, 1).drop(columns="days_in_ward")
save(others, "other_clinic.csv", "Second clinic export")
save(others.drop(columns="outcome").tail(5), "new_patients.csv", "New patients")
