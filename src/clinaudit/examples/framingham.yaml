format: 1
name: Framingham Risk Tool
source: >-
  NCEP Adult Treatment Panel III, 2001 (NHLBI, NIH Publication 01-3305).
  The highest rows of the women's risk table follow secondary sources.
description: >-
  The risk of myocardial infarction or coronary death within 10 years, for people aged 20 to 79
  without diabetes or evident cardiovascular disease. Of these, only the age is checked here.
labels: {low: low risk, intermediate: intermediate risk, high: high risk}
# Leave patients with those conditions out of the table, or add their columns to 'eligible'.
eligible: 20 <= age < 80
features:
  age: {unit: years}
  # For a column in mmol/L, write: {unit: mg/dL, formula: cholesterol_mmol * 38.7}
  total_cholesterol: {unit: mg/dL, missing: [0]}
  hdl: {unit: mg/dL, missing: [0]}
  sbp: {unit: mmHg, missing: [0]}
scores:
  points:
    items:
      - name: Age
        by:
          # Numeric codes for sex differ between tables, so add yours to each of these lists.
          - {feature: sex, categories: [[male, m, man], [female, f, woman]]}
          - {feature: age, cuts: [35, 40, 45, 50, 55, 60, 65, 70, 75]}
        points:
          - [-9, -4, 0, 3, 6, 8, 10, 11, 12, 13]
          - [-7, -3, 0, 3, 6, 8, 10, 12, 14, 16]
      - name: Total cholesterol
        by:
          - {feature: sex, categories: [[male, m, man], [female, f, woman]]}
          - {feature: age, cuts: [40, 50, 60, 70]}
          - {feature: total_cholesterol, cuts: [160, 200, 240, 280]}
        points:
          - - [0, 4, 7, 9, 11]    # men, 20 to 39
            - [0, 3, 5, 6, 8]
            - [0, 2, 3, 4, 5]
            - [0, 1, 1, 2, 3]
            - [0, 0, 0, 1, 1]     # men, 70 to 79
          - - [0, 4, 8, 11, 13]   # women, 20 to 39
            - [0, 3, 6, 8, 10]
            - [0, 2, 4, 5, 7]
            - [0, 1, 2, 3, 4]
            - [0, 1, 1, 2, 2]     # women, 70 to 79
      - name: Smoking
        by:
          - {feature: sex, categories: [[male, m, man], [female, f, woman]]}
          # true and false also match 1 and 0.
          - {feature: smoker, categories: [[no, n, false, f, never, former], [yes, y, true, t, current]]}
          - {feature: age, cuts: [40, 50, 60, 70]}
        points:
          - [[0, 0, 0, 0, 0], [8, 5, 3, 1, 1]]
          - [[0, 0, 0, 0, 0], [9, 7, 4, 2, 1]]
      - name: HDL cholesterol
        feature: hdl
        cuts: [40, 50, 60]
        points: [2, 1, 0, -1]
      - name: Systolic blood pressure
        by:
          - {feature: sex, categories: [[male, m, man], [female, f, woman]]}
          - {feature: treated, categories: [[no, n, false, f, untreated], [yes, y, true, t, treated]]}
          - {feature: sbp, cuts: [120, 130, 140, 160]}
        points:
          - [[0, 0, 1, 1, 2], [0, 1, 2, 2, 3]]
          - [[0, 1, 2, 3, 4], [0, 3, 4, 5, 6]]
  risk:
    unit: "%"
    labels: {0: "<1", 30: ">=30"}
    items:
      - name: Ten-year risk
        by:
          - {feature: sex, categories: [[male, m, man], [female, f, woman]]}
          - feature: points
            cuts: [0, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]
        points:
          - [0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 30, 30, 30, 30, 30, 30, 30, 30]
          - [0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4, 5, 6, 8, 11, 14, 17, 22, 27, 30]
rules:
  - name: Low risk
    if: risk < 10
    then: low
  - name: Intermediate risk
    if: 10 <= risk <= 20
    then: intermediate
  - name: High risk
    if: risk > 20
    then: high
