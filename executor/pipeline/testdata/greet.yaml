version: 2
params: {greeting: Hello}
stages:
  - name: greet
    inputs: [Ada]
    command: [echo, "{greeting}, {}!"]
