format: 1
name: Three grades
rules:
  - {if: marker < -0.5, then: low}
  - {if: marker > 1, then: high}
otherwise: middle
