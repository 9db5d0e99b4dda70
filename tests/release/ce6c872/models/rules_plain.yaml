format: 1
name: Marker screening
features:
  marker: {unit: U/L}
  alt:
    missing: [0]
rules:
- {name: High, if: marker >= 1, then: '1'}
- {name: Low, if: marker < -0.3 and alt < 60, then: '0'}
