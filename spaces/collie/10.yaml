# Anomaly 10 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 320
    mtu: 1024
    batch: 64
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [64KiB]}
      - {op: write, sges: [128]}
      - {op: write, sges: [128]}
      - {op: write, sges: [128]}
    local: {mrs: 320, mr_size: 64KiB}
    remote: {mrs: 320, mr_size: 64KiB}
  - {<<: *flow, from: b, to: a}
