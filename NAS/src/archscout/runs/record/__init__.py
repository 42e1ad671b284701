"""What a run keeps: its folder, its journal and checkpoints, and what may change before it resumes."""
