<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.sparkcollectives</groupId>
    <artifactId>spark-collectives-parent</artifactId>
    <version>0.3.0</version>
  </parent>
  <artifactId>spark-mc2</artifactId>
  <description>Operators that overlap matmul with communication.</description>

  <dependencies>
    <dependency>
      <groupId>io.sparkcollectives</groupId>
      <artifactId>spark-collectives</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>io.sparkcollectives</groupId>
      <artifactId>collectives-blas</artifactId>
      <version>${project.version}</version>
    </dependency>
    <!-- No operator uses the estimators. This artifact and its jar bring everything. -->
    <dependency>
      <groupId>io.sparkcollectives</groupId>
      <artifactId>spark-collectives-ml</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_2.12</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <version>1.5.1</version>
      <scope>test</scope>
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
        <artifactId>maven-jar-plugin</artifactId>
        <executions>
          <!-- For the tests on executors and on accelerators. -->
          <execution>
            <goals>
              <goal>test-jar</goal>
            </goals>
            <configuration>
              <skip>false</skip>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
