<project>
  <modelVersion>4.0.0</modelVersion>
  <!-- Apicurio publishes its registry as libraries, from which Quarkus builds the server. -->
  <parent>
    <groupId>io.apicurio</groupId><artifactId>apicurio-registry</artifactId>
    <version>2.3.1.Final</version><relativePath/>
  </parent>
  <groupId>modstream</groupId><artifactId>registry</artifactId>
  <properties>
    <quarkus.index-dependency.app.group-id>io.apicurio</quarkus.index-dependency.app.group-id>
    <quarkus.index-dependency.app.artifact-id>apicurio-registry-app</quarkus.index-dependency.app.artifact-id>
  </properties>
  <!-- Everything comes from Maven Central. -->
  <repositories>
    <repository>
      <id>confluent</id><url>file:unused</url>
      <releases><enabled>false</enabled></releases><snapshots><enabled>false</enabled></snapshots>
    </repository>
    <repository>
      <id>jitpack.io</id><url>file:unused</url>
      <releases><enabled>false</enabled></releases><snapshots><enabled>false</enabled></snapshots>
    </repository>
  </repositories>
  <build><sourceDirectory>.</sourceDirectory></build>
  <dependencies>
    <dependency>
      <groupId>io.apicurio</groupId><artifactId>apicurio-registry-app</artifactId>
      <exclusions>
        <exclusion>
          <groupId>com.github.everit-org.json-schema</groupId><artifactId>*</artifactId>
        </exclusion>
        <!-- It lists the settings that can change at run time; NoLiveSettings stands in for it. -->
        <exclusion>
          <groupId>io.apicurio</groupId>
          <artifactId>apicurio-common-app-components-config-index</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <!-- The same library, under the name that it has on Maven Central. -->
    <dependency>
      <groupId>com.github.erosb</groupId><artifactId>everit-json-schema</artifactId>
      <version>1.14.1</version>
    </dependency>
  </dependencies>
</project>
