#!/bin/sh
# sshd.sh FOLDER  serves ssh on loopback with throwaway keys, and prints "ready". It needs network and mount
# namespaces of its own. FOLDER/ssh.conf is for its clients.
set -eu
cd "$1"
ip link set lo up
mount -t tmpfs tmpfs /run
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f host_key
ssh-keygen -q -t ed25519 -N '' -f user_key
cat >sshd.conf <<END
ListenAddress 127.0.0.1:2222
HostKey $PWD/host_key
AuthorizedKeysFile $PWD/user_key.pub
PidFile $PWD/sshd.pid
UsePAM no
StrictModes no
SetEnv FUSELAB_CACHE=$PWD/remote-cache FUSELAB_LOCKS=$PWD
END
echo "[127.0.0.1]:2222 $(cat host_key.pub)" >known_hosts
cat >ssh.conf <<END
Host dead
Port 2223
Host *
HostName 127.0.0.1
Port 2222
IdentityFile $PWD/user_key
IdentitiesOnly yes
UserKnownHostsFile $PWD/known_hosts
END
/usr/sbin/sshd -D -e -f "$PWD/sshd.conf" &
until [ -s sshd.pid ]; do
    kill -0 $!
    sleep 0.1
done
echo ready
wait
