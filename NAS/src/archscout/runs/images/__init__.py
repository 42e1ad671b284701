"""What a run does in its own way for images."""
