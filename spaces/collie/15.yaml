# Anomaly 15 of Kong et al., "Collie", NSDI 2022: pause flood on a Broadcom P2100G.
format: 1
flows:
  - from: a
    to: b
    transport: ud
    qps: 32
    mtu: 2048
    batch: 1
    send_depth: 64
    recv_depth: 64
    requests:
      - {op: send, sges: [256]}
      - {op: send, sges: [1KiB]}
      - {op: send, sges: [64]}
      - {op: send, sges: [1KiB]}
    local: {mrs: 32, mr_size: 4KiB}
    remote: {mrs: 32, mr_size: 4KiB}
