"""Training of 3QUTM. Only `networks`, `memory` and `learner` need torch."""
