format: 1
name: Points score
scores:
  total:
    items:
    - name: marker
      by:
      - feature: marker
        cuts: [0, 1]
        closed: left
      points: [0, 2, 4]
    - name: Enzyme
      by:
      - {if: ast >= 50}
      points: [0, 1]
    - name: Age for sex
      by:
      - feature: sex
        categories:
        - [m, male]
        - [f, female]
      - feature: age
        cuts: [45, 65]
        closed: left
      points:
      - [0, 1, 2]
      - [0, 0, 1]
rules:
- {name: Rule 1, if: total >= 5, then: '1'}
- {name: Rule 2, if: total <= 2, then: '0'}
