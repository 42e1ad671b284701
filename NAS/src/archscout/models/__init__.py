"""The trained model: its parts, its folder, and prediction."""
