format: 1
name: National Early Warning Score 2
source: Royal College of Physicians 2017, National Early Warning Score (NEWS) 2
description: >-
  The clinical risk of an acutely ill patient, from seven bedside observations.
  It is not for people under 16 or in pregnancy, which is not checked here.
ordered: true
labels: {low: low risk, low-medium: low to medium risk, medium: medium risk, high: high risk}
features:
  respiration: {unit: /min}
  spo2: {unit: "%"}
  sbp: {unit: mmHg}
  pulse: {unit: /min}
  temperature: {unit: °C}
  news2:
    formula: >-
      respiration_points + spo2_points + oxygen_points + sbp_points + pulse_points
      + consciousness_points + temperature_points
scores:
  # Each observation is a score of its own, because 3 points in any one raises the risk.
  respiration_points:
    items:
      - {feature: respiration, cuts: [8, 11, 20, 24], closed: right, points: [3, 1, 0, 2, 3]}
  spo2_points:
    items:
      - name: spo2
        by:
          # Scale 2 is prescribed for hypercapnic respiratory failure.
          - {feature: spo2_scale, categories: [1, 2]}
          - {feature: oxygen, categories: [[air, "no", n, false], [oxygen, "yes", y, true]]}
          - {feature: spo2, cuts: [83, 85, 87, 91, 92, 93, 94, 95, 96], closed: right}
        points:
          - - [3, 3, 3, 3, 2, 2, 1, 1, 0, 0]   # scale 1
            - [3, 3, 3, 3, 2, 2, 1, 1, 0, 0]
          - - [3, 2, 1, 0, 0, 0, 0, 0, 0, 0]   # scale 2, on air
            - [3, 2, 1, 0, 0, 1, 1, 2, 2, 3]   # scale 2, on oxygen
  oxygen_points:
    items:
      - feature: oxygen
        categories: [[air, "no", n, false], [oxygen, "yes", y, true]]
        points: [0, 2]
  sbp_points:
    items:
      - {feature: sbp, cuts: [90, 100, 110, 219], closed: right, points: [3, 2, 1, 0, 3]}
  pulse_points:
    items:
      - {feature: pulse, cuts: [40, 50, 90, 110, 130], closed: right, points: [3, 1, 0, 1, 2, 3]}
  consciousness_points:
    items:
      - feature: consciousness
        categories: [[alert, a], [confusion, c], [voice, v], [pain, p], [unresponsive, u]]
        points: [0, 3, 3, 3, 3]
  temperature_points:
    items:
      - {feature: temperature, cuts: [35, 36, 38, 39], closed: right, points: [3, 1, 0, 1, 2]}
rules:
  - name: Total of 7 or more
    if: news2 >= 7
    then: high
  - name: Total of 5 or 6
    if: news2 >= 5
    then: medium
  - name: 3 points in one observation
    if: >-
      respiration_points == 3 or spo2_points == 3 or sbp_points == 3 or pulse_points == 3
      or consciousness_points == 3 or temperature_points == 3
    then: low-medium
otherwise: low
