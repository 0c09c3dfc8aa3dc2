# The .deb and the .rpm. scripts/release.sh runs nfpm on this, in a directory
# that holds what an archive holds.
name: jobfan
version: ${VERSION}
arch: ${ARCH}
section: utils
maintainer: The jobfan authors
homepage: https://github.com/jobfan/jobfan
license: MIT
description: |-
  run many tasks on one machine or on a Slurm cluster
  jobfan runs many tasks on a laptop or a Slurm cluster with the same command
  line, names the cause of every failure, and never redoes finished work.
depends: [bash]
rpm:
  buildhost: localhost # not the name of whichever machine built it
contents:
  - {src: jobfan, dst: /usr/bin/jobfan}
  - {src: man/jobfan.1.gz, dst: /usr/share/man/man1/jobfan.1.gz}
  - {src: completions/jobfan.bash, dst: /usr/share/bash-completion/completions/jobfan}
  - {src: completions/jobfan.fish, dst: /usr/share/fish/vendor_completions.d/jobfan.fish}
  - {src: completions/jobfan.zsh, dst: /usr/share/zsh/vendor-completions/_jobfan, packager: deb}
  - {src: completions/jobfan.zsh, dst: /usr/share/zsh/site-functions/_jobfan, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/jobfan/copyright, packager: deb}
  - {dst: /usr/share/licenses/jobfan, type: dir, packager: rpm}
  - {src: LICENSE, dst: /usr/share/licenses/jobfan/LICENSE, type: license, packager: rpm}
  - {dst: /usr/share/doc/jobfan, type: dir}
  - {src: README.md, dst: /usr/share/doc/jobfan/README.md}
  - {dst: /usr/share/doc/jobfan/docs, type: dir}
  - {src: docs/*, dst: /usr/share/doc/jobfan/docs/}
