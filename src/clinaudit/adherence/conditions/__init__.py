"""Whether a model shares the protocol's reasons, feature by feature."""
