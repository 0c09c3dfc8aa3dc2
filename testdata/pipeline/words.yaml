# Finds the most common words in the comments of Go's net packages.
# Run it in an empty directory. Two stages need Slurm; the others run here.
x-on-slurm: &on-slurm
  distribution-strategy: slurm
  job-resources: {mem: 200M, time: "10"}

stages:
  - name: collect
    shell: |
      set -e
      mkdir -p src words packed
      root=$(go env GOROOT)/src/net
      for package in . http mail rpc smtp textproto url; do
        cat "$root/$package"/*.go > "src/${package/./net}.go.txt"
      done

  - name: count
    <<: *on-slurm
    glob: src/*.txt
    shell: >-
      grep '^[[:space:]]*//' {} | tr -cs A-Za-z '\n' | tr A-Z a-z | sort | uniq -c > words/{/}

  - name: compress
    <<: *on-slurm
    needs: [collect]
    pack: 2
    glob: src/*.txt
    shell: gzip -9 < {} > packed/{/}.gz

  - name: rank
    needs: [count]
    shell: >-
      awk 'length($2) > 6 { n[$2] += $1 } END { for (w in n) print n[w], w }' words/* |
      sort -rn | sed -n 1,5p

  - name: verify
    needs: [compress]
    glob: packed/*.gz
    command: [gzip, --test]
