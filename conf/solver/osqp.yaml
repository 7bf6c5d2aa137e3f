name: osqp
