version: 2
params: {word: one}
stages:
  - name: sort
    table: samples.csv
    reads: in/{sample}.txt
    writes: sorted/{sample}.txt
    temporary: true
    distribution-strategy: slurm
    pack: 1
    job-resources: {mem: 100M}
    shell: sort in/{sample}.txt > {out}
  - name: split
    from: sort
    writes: parts/{sample}.*
    distribution-strategy: slurm
    pack: 1
    job-resources: {mem: 100M}
    shell: split -l 1 {} parts/{sample}.
  - name: mark
    from: split
    scatter: true
    writes: {text: "marked/{/}", folder: "notes/{/}/"}
    shell: mkdir {out.folder}; echo $(cat {}) {word} | tee {out.text} > {out.folder}copy
  - name: join
    from: mark
    group-by: group
    writes: "{group}.txt"
    shell: cat {from.text} > {out}; test -n "$FIXED"
