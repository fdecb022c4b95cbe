# Anomaly 3 of Kong et al., "Collie", NSDI 2022: pause flood on a ConnectX-6.
# The paper gives no batch size; 1 is used.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 8
    mtu: 1024
    batch: 1
    send_depth: 128
    recv_depth: 128
    requests:
      - {op: read, sges: [4MiB]}
    local: {mrs: 8, mr_size: 4MiB}
    remote: {mrs: 8, mr_size: 4MiB}
