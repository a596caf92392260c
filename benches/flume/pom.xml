<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of Apache Flume. benches/flume/agent resolves them, and adds the test cluster's Hadoop. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>combiner</groupId>
  <artifactId>bench-flume</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <flume.version>1.11.0</flume.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.flume</groupId>
      <artifactId>flume-ng-node</artifactId>
      <version>${flume.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flume.flume-ng-sinks</groupId>
      <artifactId>flume-hdfs-sink</artifactId>
      <version>${flume.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flume.flume-ng-channels</groupId>
      <artifactId>flume-file-channel</artifactId>
      <version>${flume.version}</version>
    </dependency>
  </dependencies>
</project>
