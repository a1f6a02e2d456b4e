#!/usr/bin/env bash
# with-hdfs.sh FOLDER COMMAND...    Runs COMMAND beside a NameNode and three DataNodes from install.sh's FOLDER.
#
# It needs root: all of it runs in network, process and mount namespaces of its own, so nothing can be reached from
# outside or outlive it. The DataNodes have the names of a local-cluster's hosts: host-1 and host-2 in the rack r1, and
# host-3 in r2. COMMAND gets HADOOP_CONF_DIR.
set -euo pipefail
if [ -z "${EMBERLINE_TEST_HDFS:-}" ]; then
    EMBERLINE_TEST_HDFS=1 exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
hadoop_home=$(realpath "$1"); shift
work=$(mktemp -d)
servers=()
trap 'set +e; kill -9 "${servers[@]}"; wait 2>/dev/null; rm -rf "$work"' EXIT
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

# A connection to one of the machine's own addresses comes from that address. So each DataNode calls the NameNode at
# its own, and is known by it.
ip link set lo up
printf '127.0.0.1 localhost %s\n10.78.0.100 namenode\n' "$(hostname)" >"$work/hosts"
for n in 1 2 3 100; do ip address add "10.78.0.$n/32" dev lo; done
for n in 1 2 3; do
    echo "10.78.0.$n host-$n" >>"$work/hosts"
    echo "10.78.0.$n /r$((n < 3 ? 1 : 2))" >>"$work/racks"
done
mount --bind "$work/hosts" /etc/hosts

site() {
    local file=$work/$1; shift
    mkdir -p "$(dirname "$file")"
    {
        echo '<configuration>'
        for pair; do echo "<property><name>${pair%%=*}</name><value>${pair#*=}</value></property>"; done
        echo '</configuration>'
    } >"$file"
}
hadoop() {
    local folder=$work/$1; shift
    printf 'log4j.%s\n' rootLogger=INFO,out appender.out=org.apache.log4j.ConsoleAppender \
        appender.out.layout=org.apache.log4j.SimpleLayout >"$folder/log4j.properties"
    exec java -Xmx300m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true \
        --add-opens=java.base/java.{lang,nio}=ALL-UNNAMED \
        -cp "$folder:$hadoop_home/web:$hadoop_home/lib/*" "$@" >>"$folder.log" 2>&1
}

site client/core-site.xml fs.defaultFS=hdfs://namenode:8020
site client/hdfs-site.xml dfs.namenode.http-address=0.0.0.0:50070 dfs.replication=1
site namenode/hdfs-site.xml fs.defaultFS=hdfs://namenode:8020 dfs.namenode.rpc-bind-host=0.0.0.0 \
    dfs.namenode.name.dir="$work/namenode/data" dfs.namenode.fs-limits.min-block-size=512 dfs.heartbeat.interval=1 \
    dfs.namenode.safemode.extension=0 dfs.namenode.replication.considerLoad=false dfs.replication=1 \
    net.topology.node.switch.mapping.impl=org.apache.hadoop.net.TableMapping net.topology.table.file.name="$work/racks"
(hadoop namenode org.apache.hadoop.hdfs.server.namenode.NameNode -format -force)
hadoop namenode org.apache.hadoop.hdfs.server.namenode.NameNode &
servers+=($!)
for n in 1 2 3; do
    site "host-$n/hdfs-site.xml" fs.defaultFS="hdfs://host-$n:8020" dfs.datanode.hostname="host-$n" \
        dfs.datanode.data.dir="$work/host-$n/data" dfs.heartbeat.interval=1 dfs.replication=1 \
        dfs.datanode.address="host-$n:50010" dfs.datanode.ipc.address="host-$n:50020" \
        dfs.datanode.http.address="host-$n:50075" ipc.client.connect.max.retries=300 ${DATANODE_SETTINGS:-}
    hadoop "host-$n" org.apache.hadoop.hdfs.server.datanode.DataNode &
    servers+=($!)
done

until (($(grep -c processReport "$work/namenode.log") >= 3)); do
    if ((SECONDS > 300)) || ! kill -0 "${servers[0]}" || ! kill -0 "${servers[1]}"; then
        tail -n 30 "$work"/*.log >&2
        echo "HDFS did not start." >&2
        exit 1
    fi
    sleep 0.5
done
echo "HDFS is up after $SECONDS s." >&2
HADOOP_CONF_DIR=$work/client "$@"
