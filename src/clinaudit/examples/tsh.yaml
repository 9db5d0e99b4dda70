format: 1
name: TSH reference range
source: Col, Surks and Daniels 2004, Subclinical Thyroid Disease (JAMA)
description: >-
  A TSH outside 0.45 to 4.5 mIU/L points to an overactive or an underactive thyroid.
  Laboratories set their own limits, so put in yours.
labels: {hyper: overactive thyroid, hypo: underactive thyroid}
features:
  TSH: {unit: mIU/L}
rules:
  - name: Low TSH
    if: TSH < 0.45
    then: hyper
  - name: High TSH
    if: TSH > 4.5
    then: hypo
otherwise: neither
