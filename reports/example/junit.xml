<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="3" failures="1" errors="0" time="164.012">
  <testsuite name="lurcher (soft_roce)" tests="3" failures="1" errors="0" time="164.012" skipped="1">
    <properties><property name="fidelity" value="soft_roce"/></properties>
    <testcase classname="lurcher.campaign" name="finished"/>
    <testcase classname="lurcher.findings" name="56bf9b2184a3">
      <failure message="Throughput collapses to 56% of what is expected when the data in flight to one port is at least 256 KiB.">format: 1
flows:
  - from: c
    to: b
    requests:
      - {op: send, sges: [4 KiB]}
    qps: 2
    send_depth: 32
</failure>
    </testcase>
    <testcase classname="lurcher.unconfirmed" name="3071b022aa54">
      <skipped message="throughput collapse: the campaign ended before it was confirmed"></skipped>
    </testcase>
  </testsuite>
</testsuites>
