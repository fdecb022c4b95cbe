# Anomaly 11 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# Seen on some AMD hosts. Endpoint b's memory is on the socket away from its NIC.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 1
    mtu: 4096
    batch: 16
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: write, sges: [256KiB]}
    local: {mrs: 32, mr_size: 4MiB}
    remote: {numa: far, mrs: 32, mr_size: 4MiB}
  - <<: *flow
    from: b
    to: a
    local: {numa: far, mrs: 32, mr_size: 4MiB}
    remote: {mrs: 32, mr_size: 4MiB}
