format: 1
name: Diabetes screening
source: >-
  Kunapuli et al. 2010, as used by Sirocchi et al. 2024 (arXiv:2411.03105)
description: Two rules for the clear cases; anyone between them is left to the clinician.
labels: {1: diabetes, 0: no diabetes}
features:
  # The Pima table writes 0 where a measurement was not taken.
  Glucose: {unit: mg/dL, missing: [0]}
  BloodPressure: {unit: mmHg, missing: [0]}
  SkinThickness: {unit: mm, missing: [0]}
  Insulin: {unit: µU/mL, missing: [0]}
  BMI: {unit: kg/m², missing: [0]}
rules:
  - name: High BMI and glucose
    if: BMI >= 30 and Glucose >= 126
    then: 1
  - name: Low BMI and glucose
    if: BMI <= 25 and Glucose <= 100
    then: 0
