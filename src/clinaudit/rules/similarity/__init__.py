"""How alike the explanations of rule sets are."""
