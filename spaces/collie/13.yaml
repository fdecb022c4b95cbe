# Anomaly 13 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
format: 1
flows:
  - &flow
    from: b
    to: a
    transport: rc
    qps: 8
    mtu: 4096
    batch: 16
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [256KiB]}
    local: {mrs: 256, mr_size: 4MiB}
    remote: {mrs: 256, mr_size: 4MiB}
  - {<<: *flow, from: a, to: a}
