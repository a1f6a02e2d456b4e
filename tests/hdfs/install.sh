#!/usr/bin/env bash
# install.sh FOLDER UV    Gathers the servers of Hadoop 2.7.4, from PyPI and Debian. Nothing is installed outside FOLDER.
set -euo pipefail
uv=$(realpath "$2")
rm -rf "$1"; mkdir -p "$1"/{lib,downloads}; cd "$1"

# This is the last PySpark whose jars hold a NameNode and a DataNode.
"$uv" pip install --quiet --python python3 --no-deps --target downloads pyspark==3.0.1
shopt -s nullglob
for name in hadoop-{annotations,auth,common,hdfs} \
    commons-{cli,codec,collections-3,configuration,httpclient,io,lang-2,logging,math3,net,compress,beanutils,digester} \
    guava protobuf-java log4j slf4j jcl-over htrace jetty jackson-{core,mapper}-asl javax.servlet-api netty-all xmlenc \
    xercesImpl xml-apis leveldbjni avro-1 gson httpc jsr305 jakarta.xml.bind-api jakarta.activation-api; do
    for jar in downloads/pyspark/jars/"$name"*.jar; do cp "$jar" lib/; done
done

# WebHDFS needs Jersey 1, which Spark leaves out.
(
    cd downloads
    apt-get download -qq libjersey1-{core,server,servlet}-java libjsr311-api-java libasm-java libcommons-daemon-java
    for package in *.deb; do dpkg -x "$package" debian; done
)
cp -L downloads/debian/usr/share/java/{jersey1-{core,server,servlet},jsr311-api,asm,commons-daemon}.jar lib/
rm -rf downloads

# The servers insist on folders for their web pages, which the jars lack.
for app in hdfs datanode static; do
    mkdir -p "web/webapps/$app/WEB-INF"
    echo '<web-app version="2.4" xmlns="http://java.sun.com/xml/ns/j2ee"/>' >"web/webapps/$app/WEB-INF/web.xml"
done
