"""Cut a clip of each bout, and keep the clips within their budget."""
