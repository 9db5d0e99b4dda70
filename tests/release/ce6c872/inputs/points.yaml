format: 1
name: Points score
scores:
  total:
    items:
      - {feature: marker, cuts: [0, 1], points: [0, 2, 4]}
      - {name: Enzyme, if: ast >= 50, points: 1}
      - name: Age for sex
        by:
          - {feature: sex, categories: [[m, male], [f, female]]}
          - {feature: age, cuts: [45, 65]}
        points: [[0, 1, 2], [0, 0, 1]]
rules:
  - {if: total >= 5, then: 1}
  - {if: total <= 2, then: 0}
