# Anomaly 7 of Kong et al., "Collie", NSDI 2022: low throughput on a ConnectX-6.
# Mended: the paper's appendix swaps triggers 7 and 8. This follows its Table 2, where 7 is many MRs.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 24
    mtu: 1024
    batch: 1
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [512]}
    local: {mrs: 24576, mr_size: 64KiB}
    remote: {mrs: 24576, mr_size: 64KiB}
