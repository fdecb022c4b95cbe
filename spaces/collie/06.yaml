# Anomaly 6 of Kong et al., "Collie", NSDI 2022: low throughput on a ConnectX-6.
# 1 KiB is taken as the whole request, since the paper's condition is 1 KiB or less.
format: 1
flows:
  - from: a
    to: b
    transport: rc
    qps: 32
    mtu: 1024
    batch: 8
    send_depth: 1024
    recv_depth: 1024
    requests:
      - {op: send, sges: [512, 512]}
    local: {mrs: 32, mr_size: 64KiB}
    remote: {mrs: 32, mr_size: 64KiB}
