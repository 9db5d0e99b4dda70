"""The report of `amend`."""
