#!/bin/sh
# slurm.sh bisects the fixture library through a one-node Slurm, with rekern on the PATH. It needs root,
# and Debian's slurmctld, slurmd, slurm-client and munge. The daemons get a network and processes of
# their own, and end with this script.
set -eu

if [ $$ != 1 ]; then
	exec unshare --net --pid --fork --mount-proc "$0"
fi
source=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
chmod 755 .
ip link set lo up
ip address add 127.0.0.2/8 dev lo

mkdir state spool
mknod gpu0 c 1 3
mknod gpu1 c 1 5
echo "Name=gpu File=$scratch/gpu[0-1]" >gres.conf
echo CgroupPlugin=cgroup/v1 >cgroup.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc=$scratch/jobs.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
GresTypes=gpu
NodeName=localhost CPUs=2 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
export SLURM_CONF="$scratch/slurm.conf"
(umask 077 && head -c 1024 /dev/urandom >munge.key)
munged --force --socket="$scratch/munge.socket" --key-file=munge.key --pid-file=munge.pid \
	--log-file=munge.log --seed-file=munge.seed
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D -N localhost >slurmd.log 2>&1 &
until sinfo -h 2>/dev/null | grep -q idle; do sleep 1; done

"$source/fixtures/library/history.sh" library
git clone -q -c advice.detachedHead=false -b v1 library good
make -s -C good
rekern record --device cpu -o ref.rekern -- good/train
rekern bisect ref.rekern --repo library --good v1 --bad main --build make --device cpu --work work \
	--jobs 2 --launcher 'srun --gres=gpu:1' --code libsmooth.so -- ./train | tee result
grep -q "First bad commit: $(git -C library rev-parse culprit)" result
echo "Slurm ran $(wc -l <jobs.log) jobs"
