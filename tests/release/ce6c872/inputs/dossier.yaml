format: 1
title: Two synthetic models
intended_use: A test, for no clinical use.
limits: [Every patient is synthetic.]
evidence:
  audit: ../results/audit
  study: ../results/study
  trust: ../results/trust
  train: ../results/train
  similarity: ../results/similarity
  scs: ../results/scs
  review: ../results/review
  compare: ../results/compare
  pool: ../results/pool
  usability: {run: survey, data: sus.csv, scale: sus}
criteria:
  - {figure: audit.models.a.performance.sensitivity, at_least: 40%}
tripod:
  5a: Synthetic data.
