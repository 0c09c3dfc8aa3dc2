# Every key and every form of value that the first release reads. Users keep
# such files, so this one is never edited. testdata/cli/formats.txtar runs it.
x-ordered: &ordered
  keep-order: true

stages:
  - name: make
    setup: [export FIRST=a, export SECOND=b]
    shell: |
      set -e
      mkdir -p in/deep work
      touch in/$FIRST.txt in/deep/$SECOND.txt in/.hidden.txt in/c.dat
      printf '1\n2\n3\n' > lines
      printf 'x y\0z\0' > names
      printf 'id,word\n007,bond\n' > table.csv

  - name: globs
    <<: *ordered
    glob: ["in/**/*.txt", "in/*.{dat,bin}"]
    command: [echo, "{#}", "{}", "{.}", "{/}", "{//}", "{/.}", "{{}}"]

  - name: one glob
    glob: in/[a]?txt
    tag: yes
    stream: on
    command: echo

  - name: product
    <<: *ordered
    inputs: [[007, no], [1:30:00]]
    range: 08-10:2
    jobs: 1
    delay: 1ms
    command: [echo, "{3}", "{2}", "{1}", "slot {%}"]

  - name: lines
    keep_order: true
    input: lines
    max-args: 2
    distribution-strategy: sequential
    command: [echo, lines]

  - name: names
    <<: *ordered
    input: names
    null: true
    command: [printf, '<%s>\n']

  - name: table
    table: table.csv
    env: {WORD: "{word}"}
    chdir: work
    setup: export AGENT=agent
    job-resources: mem=10M
    shell: echo $AGENT {id} $WORD in "${PWD##*/}"

  - name: warm
    warm: true
    inputs: ping
    shell: |
      echo '{"ready":true}' >&4
      while read -r request <&3; do echo "${request/data/result}" >&4; done

  - name: retried
    retries: 1
    retry-delay: 1ms
    fail-fast: true
    checkpoint-signal: USR1
    checkpoint-dir: saved
    shell: test $JOBFAN_ATTEMPT = 2 && echo second attempt, $JOBFAN_CHECKPOINT_SIGNAL

  - name: stopped
    inputs: [60]
    timeout: 0.05
    grace: 1s
    allow-failures: true
    command: [sleep]

  - name: silent
    needs: []
    quiet: true
    max-failures: 1
    command: [echo, unseen]

  - name: joined
    needs: [stopped, silent]
    json: true
    command: [echo, joined]

  - name: packed
    needs: joined
    job-resources: {mem: 100M, time: 1:30:00}
    checkpoint-signal: USR1
    checkpoint-lead: 5m
    pack: 2
    use-allocation: false
    max-requeues: 5
    max-queued: 10
    max-poll: 1s
    range: 1-4
    command: ["true"]
