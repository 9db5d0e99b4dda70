format: 1
title: A diabetes screening model and a copy with a planted fault
intended_use: >-
  A demonstration, for no clinical use. Each model would flag adult women for a diabetes
  work-up, beside a protocol that decides only the clear cases from glucose and BMI.
  The fault is planted on purpose: the copy is fed each BMI mirrored, so high reads as low.
limits:
  - The cohort is one public data set of 768 women of Pima heritage; it speaks for no one else.
  - Any images are synthetic and have nothing to do with diabetes; they show the lesion audit.
  - The criteria are illustrative. No committee or guideline set them.
evidence:
  audit: audit
  trust: phantoms
criteria:
  - name: Keeps the cases that the protocol finds
    figure: audit.models.*.relative.sensitivity
    at_least: 90%
  - name: Ranks patients well, by ROC AUC
    figure: audit.models.*.performance.roc_auc
    at_least: 0.75
  - name: Finds most patients with diabetes
    figure: audit.models.*.performance.sensitivity
    at_least: 60%
tripod:
  5a: The public Pima Indians Diabetes data (Smith and others, 1988).
  12g: Each patient was predicted by models fitted to the other folds.
