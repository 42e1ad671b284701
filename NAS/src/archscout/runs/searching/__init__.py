"""The search: a planner and a player for each evaluator, and what they tell each other."""
