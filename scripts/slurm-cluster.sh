#!/usr/bin/env bash
# A real, throw-away Slurm cluster on one machine, for tests and CI.
set -euo pipefail

usage() {
	cat <<'END'
Usage:
  slurm-cluster.sh install     install the Debian packages that are missing; start no service
  slurm-cluster.sh up DIR      start a cluster in DIR and wait until it takes jobs
  slurm-cluster.sh env DIR     print its environment:  eval "$(slurm-cluster.sh env DIR)"
  slurm-cluster.sh down DIR    cancel its jobs and end its daemons; DIR/log stays

Nodes n1, n2 and n3 have 4 CPUs and 4096 MB each. n1 and n2 have 2 fake GPUs each.
Partitions are main (the default), low and high. Jobs in high preempt jobs in low.
A job gets 256 MB per CPU and 1 hour unless it asks otherwise. MaxTime is 7 days.
The account is "test". KillWait is 5 s and MinJobAge is 30 s.
If root starts the cluster, the ordinary user "nobody" can submit jobs too.

Variables read when a new cluster starts:
  PORT_BASE=N         use loopback ports N to N+4 (default: free ones)
  ACCOUNTING=0        run no slurmdbd, so sacct fails
  MAX_ARRAY_SIZE=N    MaxArraySize (default 1001)
  MAX_SUBMIT_JOBS=N   most jobs the user may have pending or running; needs accounting
  GRACE_TIME=N        seconds that a preempted job in low may go on (default 10)
  CGROUPS=0           enforce memory by polling, even where cgroups would work
  SITE=FOLDER         a real site's settings, in these files of FOLDER:
    slurm.conf          lines that replace those with the same key, or else are added;
                        "NodeName=DEFAULT RealMemory=500" changes every node
    sacctmgr            on each line the arguments of one call, such as
                        "modify account test set GrpSubmitJobs=0"
    any other           is put beside slurm.conf: gres.conf, job_submit.lua, a prolog
                      In all of them $CLUSTER stands for DIR.

"up" on a live cluster keeps its settings and jobs, and restarts daemons that have ended.
After "down" it starts empty, at job 1. On a live cluster:
  sacctmgr -i modify user "$(id -un)" set MaxSubmitJobs=5    set the limit; -1 lifts it
  kill "$(cat DIR/run/slurmctld.pid)"                        controller down, until "up"
  kill "$(cat DIR/run/munged.pid)"                           no authentication, until "up"
  edit DIR/slurm.conf, then scontrol reconfigure             other settings
END
}

readonly packages=(slurmctld slurmd slurmdbd slurm-client munge mariadb-server)
readonly nodes=(n1 n2 n3)
readonly daemons=("${nodes[@]}" slurmctld slurmdbd mariadbd munged) # in stopping order
readonly controllers=(freezer memory)
PATH=$PATH:/usr/sbin:/sbin
user=$(id -un)
users=("$user")
((EUID != 0)) || users+=(nobody) # root passes checks that stop real users

say() { echo "slurm-cluster.sh: $*" >&2; }
die() { say "$@"; exit 1; }

# retry SECONDS COMMAND... runs COMMAND until it succeeds or the time is up.
retry() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}

# slurm COMMAND... runs a Slurm client against this cluster, whatever the caller has exported.
slurm() { env -i PATH="$PATH" SLURM_CONF="$dir/slurm.conf" timeout "${patience:-5}" "$@"; }

# running NAME is true if the pid file names a live process that was started for this DIR.
running() {
	local pid
	pid=$(cat "$dir/run/$1.pid" 2>/dev/null) || return 1
	grep -qszxF "CLUSTER_DAEMON=$dir/$1" "/proc/$pid/environ"
}

stopped() { ! running "$1"; }

any_running() {
	local name
	for name in "${daemons[@]}"; do
		if running "$name"; then return 0; fi
	done
	return 1
}

# start NAME COMMAND... detaches a foreground daemon, unless it already runs.
start() {
	local name=$1 wrap=()
	shift
	if running "$name"; then return; fi
	if [[ -z $(loopback_address) ]]; then
		wrap=(unshare --uts sh -c 'hostname localhost && exec "$@"' sh)
	fi
	# shellcheck disable=SC2016 # the inner shell expands these
	env -i -C "$dir" PATH="$PATH" CLUSTER_DAEMON="$dir/$name" SLURM_CONF="$dir/slurm.conf" \
		MYSQL_UNIX_PORT="$dir/db/socket" \
		setsid -f sh -c 'echo $$ >"$0" && exec "$@"' "$dir/run/$name.pid" "${wrap[@]}" "$@" \
		</dev/null >>"$dir/log/$name.log" 2>&1
	await "$name" running "$name"
}

stop() {
	local signal
	for signal in TERM KILL; do
		running "$1" || break
		kill -s "$signal" "$(<"$dir/run/$1.pid")" 2>/dev/null || true
		retry 10 stopped "$1" || true
	done
	rm -f "$dir/run/$1.pid"
}

# fail NAME MESSAGE shows the end of the log of NAME, which a test may remove, and exits.
fail() {
	tail -n 20 "$dir/log/$1.log" >&2
	die "$2; see $dir/log"
}

# await NAME COMMAND... waits for COMMAND to succeed, or fails.
await() {
	local name=$1
	shift
	retry 60 "$@" || fail "$name" "$name is not ready"
}

# Slurm listens either on every address or on the address of the host name. Where that is
# not loopback, this prints nothing, and each daemon gets the private host name "localhost".
loopback_address() {
	{ getent ahostsv4 "$(hostname)" || true; } | awk 'NR == 1 && /^127\./ { print $1 }'
}

ports_free() {
	local port
	for ((port = $1; port < $1 + 5; port++)); do
		if grep -qsE "$(printf ':%04X [0-9A-F:]+ 0A ' "$port")" /proc/net/tcp{,6}; then return 1; fi
	done
}

pick_ports() {
	local base=${PORT_BASE:-}
	if [[ -n $base ]]; then
		ports_free "$base" || die "a port from $base to $((base + 4)) is in use"
	else
		until base=$((20000 + RANDOM % 2400 * 5)) && ports_free "$base"; do :; done
	fi
	echo "$base"
}

# Slurm names cgroups by node and job, so two clusters would collide. Each one therefore gets
# its own subtree below the caller's cgroup. Only cgroup v1 is handled.
make_cgroups() {
	local controller own path
	mkdir "$dir/cgroup"
	for controller in "${controllers[@]}"; do
		own=$(sed -n "s/^[0-9]*:$controller://p" /proc/self/cgroup)
		path=/sys/fs/cgroup/$controller${own%/}
		[[ -n $own && -w $path/tasks ]] || return 1
		path=$(mktemp -d "$path/jobfan.XXXXXX") || return 1
		chmod 755 "$path" # a job reads its memory kills there
		ln -s "$path" "$dir/cgroup/$controller"
	done
}

remove_cgroups() {
	local controller path
	for controller in "${controllers[@]}"; do
		[[ -d $dir/cgroup/$controller ]] || continue
		path=$(readlink "$dir/cgroup/$controller")
		retry 5 find "$path" -depth -type d -delete || say "cannot remove $path"
	done
	rm -rf "$dir/cgroup"
}

# site_file NAME prints one of the site's files, if it has that one.
site_file() {
	[[ -z ${SITE:-} || ! -e $SITE/$1 ]] || sed "s|[$]CLUSTER|$dir|g" "$SITE/$1"
}

add_site_files() {
	local path name
	for path in ${SITE:+"$SITE"/*}; do
		name=${path##*/}
		[[ $name != slurm.conf && $name != sacctmgr ]] || continue
		site_file "$name" >"$dir/$name"
		chmod 755 "$dir/$name"
	done
}

# Slurm's clients complain of a key that is given twice, so only its last line stays.
last_of_each_key() {
	tac | awk -F= '/^(NodeName|PartitionName)=/ || NF < 2 || !seen[tolower($1)]++' | tac
}

write_slurm_conf() {
	local base=$1 host=$2 address=$3 i gres
	cat <<END
ClusterName=test
SlurmctldHost=$host($address)
SlurmctldPort=$base
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$user
SlurmdUser=$user
AuthType=auth/munge
AuthInfo=socket=$dir/run/munge.socket,cred_expire=10
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool/%n
SlurmctldPidFile=$dir/run/slurmctld.lock
SlurmdPidFile=$dir/run/%n.lock
SlurmdLogFile=$dir/log/%n.steps.log
PlugStackConfig=$dir/plugstack.conf
MailProg=/bin/true
MpiDefault=none
SlurmdParameters=config_overrides
ReturnToService=2

SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
DefMemPerCPU=256
MaxArraySize=${MAX_ARRAY_SIZE:-1001}
KillWait=5
MinJobAge=30
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=task=1

END
	if [[ -d $dir/cgroup ]]; then
		printf '%s\n' ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup
	else
		printf '%s\n' ProctrackType=proctrack/linuxproc TaskPlugin=task/none \
			JobAcctGatherParams=OverMemoryKill
	fi
	if [[ ${ACCOUNTING:-1} != 0 ]]; then
		cat <<END
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=$address
AccountingStoragePort=$((base + 1))
AccountingStoragePass=$dir/run/munge.socket
AccountingStorageEnforce=associations,limits
AccountingStorageTRES=gres/gpu
END
	fi
	echo
	echo "NodeName=DEFAULT CPUs=4 RealMemory=4096"
	site_file slurm.conf | sed '/^PartitionName=/d'
	for i in "${!nodes[@]}"; do
		if ((i < 2)); then gres=" Gres=gpu:2"; else gres=; fi
		echo "NodeName=${nodes[i]} NodeHostname=$host NodeAddr=$address Port=$((base + 2 + i))$gres"
	done
	cat <<END
PartitionName=DEFAULT Nodes=ALL DefaultTime=1:00:00 MaxTime=7-0 State=UP
PartitionName=main PriorityTier=1 PreemptMode=OFF Default=YES
PartitionName=low PriorityTier=1 PreemptMode=REQUEUE GraceTime=${GRACE_TIME:-10}
PartitionName=high PriorityTier=2 PreemptMode=OFF
END
	site_file slurm.conf | sed -n '/^PartitionName=/p'
}

write_slurmdbd_conf() {
	local base=$1 host=$2 address=$3
	cat <<END
DbdHost=$host
DbdAddr=$address
DbdPort=$((base + 1))
CommunicationParameters=NoInAddrAny
SlurmUser=$user
AuthType=auth/munge
AuthInfo=socket=$dir/run/munge.socket
PidFile=$dir/run/slurmdbd.lock
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=$user
END
}

check_settings() {
	local name
	for name in PORT_BASE MAX_ARRAY_SIZE MAX_SUBMIT_JOBS GRACE_TIME; do
		[[ ${!name:-0} =~ ^(0|[1-9][0-9]{0,6})$ ]] || die "$name must be a whole number"
	done
	((${PORT_BASE:-1024} >= 1024 && ${PORT_BASE:-0} <= 65531)) || die "PORT_BASE must be 1024 to 65531"
	[[ ${ACCOUNTING:-1} != 0 || -z ${MAX_SUBMIT_JOBS:-} ]] || die "MAX_SUBMIT_JOBS needs accounting"
	[[ -z ${SITE:-} || -n $(ls -A "$SITE") ]] || die "SITE must be a folder with files"
	[[ ${ACCOUNTING:-1} != 0 || -z $(site_file sacctmgr) ]] || die "$SITE/sacctmgr needs accounting"
	# DIR goes unquoted into Slurm's files, and socket paths hold at most 107 bytes.
	[[ $dir =~ ^[A-Za-z0-9/._+-]{2,70}$ ]] ||
		die "DIR must have at most 70 letters, digits and / . _ + - characters: $dir"
	[[ -e $dir/.cluster || ! -e $dir || -z $(ls -A "$dir") ]] || die "$dir is not empty"
}

# create writes a new, empty cluster into DIR.
create() {
	local base host address
	check_settings
	base=$(pick_ports)
	host=$(hostname -s) address=$(loopback_address)
	if [[ -z $address ]]; then
		unshare --uts true || die "the host name must resolve to a loopback address"
		host=localhost address=127.0.0.1
	fi

	mkdir -p "$dir"
	chmod a+x "$dir" # every user's commands read slurm.conf
	touch "$dir/.cluster"
	remove_cgroups
	rm -rf "${dir:?}"/{db,gpu,log,run,spool,state,munge.key,slurmdbd.conf}
	mkdir -p "$dir"/{gpu,log,run,state} "${nodes[@]/#/$dir/spool/}"
	(umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")

	if [[ ${CGROUPS:-1} == 0 ]] || ! make_cgroups; then remove_cgroups; fi
	printf '%s\n' CgroupPlugin=cgroup/v1 "CgroupMountpoint=$dir/cgroup" \
		ConstrainRAMSpace=yes ConstrainSwapSpace=yes >"$dir/cgroup.conf"
	touch "$dir/plugstack.conf"
	# Slurm sets CUDA_VISIBLE_DEVICES only for GPUs that are device files.
	ln -s /dev/null "$dir/gpu/gpu0"
	ln -s /dev/zero "$dir/gpu/gpu1"
	echo "NodeName=n[1-2] Name=gpu File=$dir/gpu/gpu[0-1]" >"$dir/gres.conf"
	write_slurm_conf "$base" "$host" "$address" | last_of_each_key >"$dir/slurm.conf"
	add_site_files

	if [[ ${ACCOUNTING:-1} != 0 ]]; then
		(umask 077 && write_slurmdbd_conf "$base" "$host" "$address" >"$dir/slurmdbd.conf")
		mkdir -m 700 "$dir/db"
		# A server that starts deletes the temporary tables in its tmpdir, also those of another.
		mariadb-install-db --no-defaults --datadir="$dir/db/data" --tmpdir="$dir/db" --user="$user" \
			--skip-test-db --skip-name-resolve --auth-root-socket-user="$user" --innodb-log-file-size=8M \
			>"$dir/log/mariadbd.log" 2>&1 || fail mariadbd "cannot create the database"
	fi
}

start_munged() {
	start munged munged --foreground --force --key-file="$dir/munge.key" \
		--socket="$dir/run/munge.socket" --pid-file="$dir/run/munged.lock" \
		--seed-file="$dir/run/munged.random"
	await munged munge --no-input --socket="$dir/run/munge.socket"
}

start_accounting() {
	start mariadbd mariadbd --no-defaults --datadir="$dir/db/data" --user="$user" \
		--socket="$dir/db/socket" --tmpdir="$dir/db" --skip-networking \
		--innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0
	# slurmdbd would make its database, but then fails with the MariaDB client of Debian 13.
	await mariadbd mariadb --no-defaults --socket="$dir/db/socket" --user="$user" \
		--execute='CREATE DATABASE IF NOT EXISTS slurm_acct_db'
	start slurmdbd slurmdbd -D
	await slurmdbd slurm sacctmgr -n list cluster
}

add_account() {
	local patience=120 # these calls are not tried again, and a site may have many
	{
		slurm sacctmgr -i add cluster test &&
			slurm sacctmgr -i add account test &&
			slurm sacctmgr -i add user "${users[@]}" Account=test DefaultAccount=test &&
			slurm sacctmgr -i modify user "${users[@]}" set MaxSubmitJobs="${MAX_SUBMIT_JOBS:--1}" &&
			site_file sacctmgr | slurm xargs -r -L 1 sacctmgr -i
	} >>"$dir/log/sacctmgr.log" 2>&1 || fail sacctmgr "cannot add the account"
}

node_ready() { [[ $(slurm sinfo -h -p main -n "$1" -o %t) =~ ^(idle|mix|alloc|comp|plnd)-?$ ]]; }

queue_empty() {
	local jobs
	jobs=$(slurm squeue -ah -o %i) && [[ -z $jobs ]]
}

cmd_install() {
	local package missing=() policy=/usr/sbin/policy-rc.d status=0
	for package in "${packages[@]}"; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || die "run as root to install ${missing[*]}"
	# Debian starts a service on install unless this hook exits 101.
	if [[ ! -e $policy ]]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >"$policy"
		chmod 755 "$policy"
	fi
	"$policy" munge start || status=$?
	((status == 101)) || die "$policy lets services start; install ${missing[*]} yourself"
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

cmd_up() {
	local node new=false accounting=off memory="polling (a kill is not OUT_OF_MEMORY)"
	hash slurmctld slurmd munged 2>/dev/null || die "run 'slurm-cluster.sh install' first"
	if ! any_running; then
		new=true
		trap cmd_down EXIT # leave nothing behind if the start fails
		create
	fi

	start_munged
	if [[ -e $dir/slurmdbd.conf ]]; then
		accounting=on
		start_accounting
		if $new; then add_account; fi
	fi
	start slurmctld slurmctld -D
	for node in "${nodes[@]}"; do start "$node" slurmd -D -N "$node"; done
	for node in "${nodes[@]}"; do await "$node" node_ready "$node"; done
	if [[ $accounting == on ]]; then await slurmdbd slurm sacct -n; fi
	trap - EXIT

	if [[ -d $dir/cgroup ]]; then memory="cgroups (a kill is OUT_OF_MEMORY)"; fi
	say "$(slurm sinfo -V) is up in $dir; accounting $accounting; memory limits by $memory"
}

cmd_env() {
	[[ -e $dir/.cluster ]] || die "no cluster in $dir"
	printf 'export SLURM_CONF=%q\n' "$dir/slurm.conf"
}

cmd_down() {
	local name
	[[ -e $dir/.cluster ]] || return 0
	if any_running && [[ -e $dir/state/job_state ]]; then
		start_munged # a test may have ended these, and only they can cancel jobs
		start slurmctld slurmctld -D
		slurm squeue -ah -o %F | sort -u | slurm xargs -r scancel --quiet || true
		retry 20 queue_empty || say "some jobs did not end"
	fi
	for name in "${daemons[@]}"; do stop "$name"; done
	remove_cgroups
}

case ${1:-}:$# in
install:1) cmd_install ;;
up:2 | env:2 | down:2)
	dir=$(realpath -m -- "$2")
	"cmd_$1"
	;;
-h:1 | --help:1) usage ;;
*)
	usage >&2
	exit 2
	;;
esac
