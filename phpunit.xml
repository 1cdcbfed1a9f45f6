<?xml version="1.0" encoding="UTF-8"?>
<phpunit bootstrap="tests/bootstrap.php" cacheResult="false" colors="true" failOnRisky="true" failOnWarning="true">
    <testsuites>
        <testsuite name="Harness"><directory>tests/Harness</directory></testsuite>
        <testsuite name="Cache"><directory>tests/Cache</directory></testsuite>
        <testsuite name="Topology"><directory>tests/Topology</directory></testsuite>
        <testsuite name="Chaos"><directory>tests/Chaos</directory></testsuite>
        <testsuite name="Faults"><directory>tests/Faults</directory></testsuite>
        <testsuite name="Model"><directory>tests/Model</directory></testsuite>
        <testsuite name="Compatibility"><directory>tests/Compatibility</directory></testsuite>
        <testsuite name="Installation"><directory>tests/Installation</directory></testsuite>
        <testsuite name="Stampede"><directory>tests/Stampede</directory></testsuite>
        <testsuite name="Entities"><directory>tests/Entities</directory></testsuite>
        <testsuite name="Cli"><directory>tests/Cli</directory></testsuite>
        <testsuite name="Plugin"><directory>tests/Plugin</directory></testsuite>
        <testsuite name="Insights"><directory>tests/Insights</directory></testsuite>
        <testsuite name="Rest"><directory>tests/Rest</directory></testsuite>
        <testsuite name="Runtime"><directory>tests/Runtime</directory></testsuite>
        <testsuite name="Packaging"><directory>tests/Packaging</directory></testsuite>
    </testsuites>
</phpunit>
