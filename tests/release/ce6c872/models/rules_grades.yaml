format: 1
name: Three grades
rules:
- {name: Rule 1, if: marker < -0.5, then: low}
- {name: Rule 2, if: marker > 1, then: high}
otherwise: middle
