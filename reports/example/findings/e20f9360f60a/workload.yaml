# Soft-RoCE: real verbs traffic, but through a software NIC, not an RNIC.
# Throughput collapses to 56% of what is expected when the data in flight to one port is at least 256 KiB.
format: 1
flows:
  - from: c
    to: b
    requests:
      - {op: write, sges: [4 KiB]}
    qps: 2
    send_depth: 32
