name: cvxpy
backend: CLARABEL
