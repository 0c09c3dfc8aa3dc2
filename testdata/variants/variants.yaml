version: 2
params: {minq: 20, ref: genome.fa}
stages:
  - name: index
    reads: ["{ref}"]
    writes: ["{ref}.bwt"]
    command: [bwa, index, "{ref}"]
  - name: align
    table: samples.csv                    # a row for each lane
    reads: ["{fastq_1}", "{fastq_2}", "{ref}.bwt"]
    writes: lanes/{sample}.{lane}.bam
    temporary: true
    distribution-strategy: slurm
    job-resources: {mem: "{mem:-4G}", cpus-per-task: 4}
    shell: bwa mem -t {%cpus} {ref} {fastq_1} {fastq_2} | samtools sort -o {out}
  - name: merge
    from: align
    group-by: sample
    writes: {bam: "bam/{sample}.bam", index: "bam/{sample}.bam.bai"}
    shell: |
      samtools merge -f {out.bam} {}
      samtools index {out.bam}
  - name: call
    from: merge
    gather: true
    reads: [call.sh]
    writes: all.vcf.gz
    command: [./call.sh, "{minq}", "{out}", "{from.bam}"]
