format: 1
title: One synthetic model
intended_use: A test, for no clinical use.
evidence:
  audit: {data: north.csv, protocol: plain.yaml, truth: sick, predictions: [a], groups: [sex]}
