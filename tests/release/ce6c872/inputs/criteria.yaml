format: 1
criteria:
  - {name: Keeps right decisions, figure: models.*.relative.accuracy, at_least: 50%}
  - {figure: models.*.changes.newly_wrong, at_most: 100}
