<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1" errors="0" time="134.108">
  <testsuite name="lurcher (soft_roce)" tests="2" failures="1" errors="0" time="134.108" skipped="0">
    <properties><property name="fidelity" value="soft_roce"/></properties>
    <testcase classname="lurcher.campaign" name="finished"/>
    <testcase classname="lurcher.findings" name="e20f9360f60a">
      <failure message="Throughput collapses to 56% of what is expected when the data in flight to one port is at least 256 KiB.">format: 1
flows:
  - from: c
    to: b
    requests:
      - {op: write, sges: [4 KiB]}
    qps: 2
    send_depth: 32
</failure>
    </testcase>
  </testsuite>
</testsuites>
