stages:
  - name: load
    inputs: [plain, "it's spaced"]
    keep-order: true
    shell: jobfan time load -- echo {#} {} "in {}"
  - name: côté
    needs: []
    shell: |
      mkdir -p "${JOBFAN_TIMERS%/*}"
      for i in $(seq 130); do echo "$EPOCHREALTIME ${i}e-6 step"; done >> "$JOBFAN_TIMERS"
  - name: both
    needs: [load, côté]
    command: [echo, both]
  - name: check
    range: 1-2
    shell: echo check {}; test {} = 1 -o $JOBFAN_ATTEMPT = 3
  - name: last
    command: [echo, last]
