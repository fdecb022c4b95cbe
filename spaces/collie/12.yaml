# Anomaly 12 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# Seen where ACS sends the GPU's traffic through the root complex.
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
    local: {kind: gpu, mrs: 8, mr_size: 4MiB}
    remote: {kind: gpu, mrs: 8, mr_size: 4MiB}
  - {<<: *flow, from: b, to: a}
