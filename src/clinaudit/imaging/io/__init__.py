"""Reads manifests, images, masks and attribution maps."""
