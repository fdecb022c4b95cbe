# Anomaly 5 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# The paper does not say whether 2 KiB is the request or each element; the request is used.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 1
    mtu: 1024
    batch: 64
    send_depth: 1024
    recv_depth: 1024
    requests:
      - {op: send, sges: [1KiB, 1KiB]}
    local: {mrs: 1, mr_size: 64KiB}
    remote: {mrs: 1, mr_size: 64KiB}
