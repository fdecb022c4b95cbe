# Anomaly 14 of Kong et al., "Collie", NSDI 2022: low throughput on a Broadcom P2100G.
# 64 KiB is taken as the whole request. The bound of about 1,300 QPs counts both directions.
# These MRs pin 41 GiB on each host.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 1024
    mtu: 4096
    batch: 1
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [16KiB, 16KiB, 16KiB, 16KiB]}
    local: {mrs: 82944, mr_size: 256KiB}
    remote: {mrs: 84992, mr_size: 256KiB}
  - {<<: *flow, from: b, to: a}
