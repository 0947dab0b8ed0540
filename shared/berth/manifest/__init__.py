"""Reading API-shaped data, whether an API server sent it or a person wrote it."""
