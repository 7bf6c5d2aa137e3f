name: breast_cancer
positive: malignant
