"""Learn from a large pretrained model: its embeddings, a classifier on them, and lessons for the student."""
