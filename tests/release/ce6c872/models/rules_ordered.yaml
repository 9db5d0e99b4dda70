format: 1
name: Ordered screening
ordered: true
eligible: age >= 25
features:
  alt:
    missing: [0]
rules:
- {name: Unmeasured, if: alt is missing, then: '0'}
- {name: High, if: marker >= 0.8 or (sex == "m" and age >= 60 and age < 80), then: '1'}
- {name: Enzyme, if: 'not alt < 65 and sex in ["f", "x"]', then: '1'}
otherwise: '0'
