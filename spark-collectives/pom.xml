<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.sparkcollectives</groupId>
    <artifactId>spark-collectives-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>spark-collectives</artifactId>
  <description>Collectives between the tasks of a Spark stage.</description>

  <properties>
    <!-- These tests cover the compiled vector loops, and the proofs allocate much. -->
    <test.jvm>-XX:+UseParallelGC -Xmn1g</test.jvm>
  </properties>

  <dependencies>
    <!-- Java has no call that moves a thread to another core. -->
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>${jna.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_2.12</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <!-- Apart from the rest, because javac always warns of an incubating module. -->
          <execution>
            <id>vector</id>
            <phase>process-classes</phase>
            <goals>
              <goal>compile</goal>
            </goals>
            <configuration>
              <compileSourceRoots>${project.basedir}/src/vector/java</compileSourceRoots>
              <failOnWarning>false</failOnWarning>
              <compilerArgs combine.children="append">
                <arg>--add-modules=jdk.incubator.vector</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
