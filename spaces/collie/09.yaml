# Anomaly 9 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# Seen on an AMD host with strict PCIe ordering.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 8
    mtu: 4096
    batch: 8
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [128, 64KiB, 1KiB]}
    local: {mrs: 8, mr_size: 4MiB}
    remote: {mrs: 8, mr_size: 4MiB}
  - {<<: *flow, from: b, to: a}
