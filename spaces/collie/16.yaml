# Anomaly 16 of Kong et al., "Collie", NSDI 2022: pause flood on a Broadcom P2100G.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 500
    mtu: 1024
    batch: 8
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: read, sges: [64KiB]}
    local: {mrs: 500, mr_size: 256KiB}
    remote: {mrs: 500, mr_size: 256KiB}
