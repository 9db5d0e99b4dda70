"""The protocol's own score and tiers, set beside the models' risks."""
