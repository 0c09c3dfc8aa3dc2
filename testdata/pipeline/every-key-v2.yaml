# Each key that version 2 has added, as a file that runs. It stands for that format, so it is never edited.
version: 2
params: {greeting: hello, copies: 2}
stages:
  - name: sheet
    writes: sheet.csv
    shell: printf 'sample,lane,mem\na,1,\na,2,60M\nb,1,\n' > {out}
  - name: lanes
    table: sheet.csv
    writes: lanes/{sample}.{lane}
    temporary: true
    job-resources: {mem: "{mem:-50M}"}
    shell: echo {greeting} {sample} {lane} {%mem} {%cpus} > {out}
  - name: merge
    from: lanes
    group-by: sample
    writes: {text: "merged/{sample}", count: "merged/{sample}.count"}
    shell: |
      cat {} > {out.text}
      echo {lane} > {out.count}
  - name: split
    from: merge
    writes: parts/{sample}.*
    command: [split, -l, 1, "{from.text}", "parts/{sample}."]
  - name: loud
    from: split
    scatter: true
    writes: loud/{/}
    shell: tr a-z A-Z < {} > {out}
  - name: all
    from: loud
    gather: true
    reads: [sheet.csv]
    writes: all/
    shell: mkdir {out}; cat {} > {out}text
  - name: team
    reads: all/text
    role: ["worker={copies}"]
    until: worker
    heartbeat-timeout: 5m
    shell: wc -l < all/text
