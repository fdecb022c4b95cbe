# Anomaly 4 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# The paper does not say whether 128 B is the request or each element; each element is used.
# Its bound of about 160 QPs counts both directions.
format: 1
flows:
  - &flow
    from: a
    to: b
    transport: rc
    qps: 80
    mtu: 4096
    batch: 128
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: read, sges: [128, 128, 128, 128]}
    local: {mrs: 80, mr_size: 64KiB}
    remote: {mrs: 80, mr_size: 64KiB}
  - {<<: *flow, from: b, to: a}
