"""What a run does in its own way for a user's Keras function."""
