# Anomaly 17 of Kong et al., "Collie", NSDI 2022: pause flood on a Broadcom P2100G.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 80
    mtu: 1024
    batch: 1
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: send, sges: [1KiB]}
    local: {mrs: 80, mr_size: 1MiB}
    remote: {mrs: 80, mr_size: 1MiB}
