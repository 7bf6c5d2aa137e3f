"""Predict a number: does a kernel SVR beat ridge regression? The data is that of Efron et al. (2004) on diabetes."""

from sklearn.datasets import load_diabetes

from pipeline import compare, nested_cv

X, y = load_diabetes(return_X_y=True, as_frame=True)
svr = nested_cv(X, y, task="regression", name="diabetes")
ridge = nested_cv(X, y, task="regression", name="diabetes", learner="ridge")

# The margin is the difference in RMSE that would not matter, in the target's units.
verdicts = compare(svr, ridge, margin=3)
print(verdicts)
print(f"RMSE of always predicting the mean: {svr.baseline:.1f}")
print("Predictions for three patients:", verdicts.recommended.model.predict(X[:3]).round())
verdicts.report("regression.html")
