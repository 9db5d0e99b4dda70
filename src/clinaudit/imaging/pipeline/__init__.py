"""The lesion audit, from a manifest to its figures."""
