# Anomaly 1 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
format: 1
flows:
  - from: a
    to: b
    transport: ud
    qps: 1
    mtu: 2048
    batch: 64
    send_depth: 256
    recv_depth: 256
    requests:
      - {op: send, sges: [2KiB]}
    local: {mrs: 1, mr_size: 64KiB}
    remote: {mrs: 1, mr_size: 64KiB}
