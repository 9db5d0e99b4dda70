format: 1
name: Enzyme ratio
source: Synthetic
description: A formula.
features:
  alt: {unit: U/L, missing: [0]}
  ratio: {formula: ast / alt}
  level: {formula: "max(sqrt(ast), 2) - -1"}
rules:
  - {name: Raised, if: ratio >= 1.2 and level > 6, then: 1}
  - {name: Not raised, if: ast < 0.8 * alt, then: 0}
