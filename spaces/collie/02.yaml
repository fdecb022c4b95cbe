# Anomaly 2 of Kong et al., "Collie", NSDI 2022: low throughput on a ConnectX-6.
format: 1
flows:
  - from: a
    to: b
    transport: ud
    qps: 16
    mtu: 1024
    batch: 4
    send_depth: 1024
    recv_depth: 1024
    requests:
      - {op: send, sges: [1KiB]}
    local: {mrs: 16, mr_size: 64KiB}
    remote: {mrs: 16, mr_size: 64KiB}
