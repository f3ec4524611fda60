<?xml version="1.0" encoding="UTF-8"?>
<!-- Spring for Apache Kafka, with the Kafka client that it chooses. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>kbench</groupId>
  <artifactId>spring-listener</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.springframework.kafka</groupId>
      <artifactId>spring-kafka</artifactId>
      <version>4.2.0</version>
    </dependency>
  </dependencies>
</project>
