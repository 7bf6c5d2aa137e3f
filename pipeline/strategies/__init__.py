"""Learners with a selection strategy of their own. `learners()` finds them, so nothing imports them."""
