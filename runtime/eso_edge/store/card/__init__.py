"""What a recorder writes on its card, and how."""
