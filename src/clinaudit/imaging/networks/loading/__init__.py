"""Opens an image model, and finds out how to feed and read it."""
