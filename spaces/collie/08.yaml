# Anomaly 8 of Kong et al., "Collie", NSDI 2022: low throughput on a ConnectX-6.
# Mended: the paper's appendix swaps triggers 7 and 8. This follows its Table 2, where 8 is many QPs,
# and has 512 QPs where the appendix has 480, which is under the table's bound of about 500.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 512
    mtu: 1024
    batch: 1
    send_depth: 16
    recv_depth: 16
    requests:
      - {op: write, sges: [512]}
    local: {mrs: 512, mr_size: 64KiB}
    remote: {mrs: 512, mr_size: 64KiB}
