#!/bin/sh
# slurm.sh FOLDER  runs a Slurm of one node with two stand-in GPUs on loopback, and prints "ready". It needs
# network, mount and host-name namespaces of its own. FOLDER/slurm.conf is for its clients.
set -eu
cd "$1"
PATH=$PATH:/usr/sbin
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone the resolver finds no IPv4 address at all
hostname localhost
chmod 755 .
mkdir state spool
head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
MailProg=/bin/true
MessageTimeout=60
BatchStartTimeout=60
ReturnToService=2
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=1000 Gres=gpu:2
PartitionName=gpu Nodes=n1 Default=YES State=UP
END
printf 'Name=gpu File=%s\n' /dev/null /dev/zero >gres.conf
export SLURM_CONF="$PWD/slurm.conf"

munged --foreground --force --key-file="$PWD/munge.key" --socket="$PWD/munge.sock" \
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" &
until munge --no-input --socket="$PWD/munge.sock" >/dev/null 2>&1; do
    kill -0 $!
    sleep 0.1
done
slurmctld -D -c >&2 &
controller=$!
slurmd -D -N n1 >&2 &
until [ "$(sinfo --noheader --format=%T)" = idle ]; do
    kill -0 $controller $!
    sleep 0.2
done
echo ready
wait
